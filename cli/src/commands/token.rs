//! `muster token`.

use muster_proto::v1::{CreateTokenRequest, ListTokensRequest, RevokeTokenRequest, Role, Token};

use crate::{
    Exit, Global,
    client::HubArgs,
    output::{self, OutputArgs, Table, fleet, json::Json},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  muster token create dashboard > dashboard.token
  muster token create ci --admin
  muster token revoke ci")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Make a token and print it, only this once. It is read-only unless --admin is given
    Create {
        name: String,
        /// Let it change things and read Secrets
        #[arg(long)]
        admin: bool,
        #[command(flatten)]
        hub: HubArgs,
    },
    /// List tokens, without their secrets
    List {
        #[command(flatten)]
        output: OutputArgs,
        #[command(flatten)]
        hub: HubArgs,
    },
    /// Make a token useless at once
    Revoke {
        name: String,
        #[command(flatten)]
        hub: HubArgs,
    },
}

pub async fn run(args: Args, global: &Global) -> anyhow::Result<Exit> {
    match args.command {
        Command::Create { name, admin, hub } => {
            let role = if admin { Role::Admin } else { Role::ReadOnly };
            let request = CreateTokenRequest {
                name,
                role: role.into(),
            };
            let created = hub
                .connect(global)
                .await?
                .create_token(request)
                .await?
                .into_inner();
            output::line(created.secret)?;
        }
        Command::List { output, hub } => {
            let list = hub
                .connect(global)
                .await?
                .list_tokens(ListTokensRequest::default())
                .await?
                .into_inner();
            output.print(&Json(&list), || table(&list.tokens))?;
        }
        Command::Revoke { name, hub } => {
            let request = RevokeTokenRequest { name: name.clone() };
            hub.connect(global).await?.revoke_token(request).await?;
            output::line(format_args!("Token {name} revoked"))?;
        }
    }
    Ok(Exit::Fine)
}

fn table(tokens: &[Token]) -> Table<3> {
    let mut table = Table::new(["TOKEN", "ROLE", "AGE"]);
    for token in tokens {
        let role = if token.role() == Role::Admin {
            "admin"
        } else {
            "read-only"
        };
        table.row([
            (&token.name).into(),
            role.into(),
            fleet::age(token.created).into(),
        ]);
    }
    table
}
