//! The flags that narrow a query.

use clap::builder::NonEmptyStringValueParser as NonEmpty;
use muster_proto::v1::{Filter, State};

// An empty value, as an unset shell variable gives, is refused: it would match everything.
#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct FilterArgs {
    /// Only these clusters
    #[arg(long = "cluster", value_name = "NAME", value_delimiter = ',', value_parser = NonEmpty::new())]
    clusters: Vec<String>,
    /// Only clusters with these labels, such as env=prod,region!=eu
    #[arg(short = 'l', long, value_name = "LABELS", value_parser = NonEmpty::new())]
    selector: Option<String>,
    /// Only these policies: NAME, NAMESPACE/NAME or NAMESPACE/POLICY/NAME
    #[arg(long = "policy", value_name = "NAME", value_delimiter = ',', value_parser = NonEmpty::new())]
    policies: Vec<String>,
    /// Only policies in this namespace of the hub
    #[arg(short, long, value_parser = NonEmpty::new())]
    namespace: Option<String>,
    /// Only this namespace on the clusters
    #[arg(long, value_name = "NAMESPACE", value_parser = NonEmpty::new())]
    member: Option<String>,
    /// Only policies that use this member roll
    #[arg(long, value_name = "NAME", value_parser = NonEmpty::new())]
    roll: Option<String>,
    /// Only policies of these severities
    #[arg(long = "severity", value_name = "SEVERITY", value_delimiter = ',', ignore_case = true,
          value_parser = ["low", "medium", "high", "critical"])]
    severities: Vec<String>,
    /// Only these states: Compliant, NonCompliant, Pending, Unknown or Waived
    #[arg(long = "state", value_name = "STATE", value_delimiter = ',')]
    states: Vec<State>,
}

impl From<FilterArgs> for Filter {
    fn from(args: FilterArgs) -> Self {
        Self {
            clusters: args.clusters,
            cluster_selector: args.selector.unwrap_or_default(),
            policies: args.policies,
            namespace: args.namespace.unwrap_or_default(),
            member: args.member.unwrap_or_default(),
            roll: args.roll.unwrap_or_default(),
            severities: args.severities,
            states: args.states.into_iter().map(i32::from).collect(),
        }
    }
}
