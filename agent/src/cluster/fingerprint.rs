//! Tells one cluster from another, whatever its address and credentials are today.

use std::collections::BTreeSet;

use anyhow::ensure;
use kube::Config;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fingerprint {
    /// The UID of `kube-system`, if the agent may read it.
    pub uid: Option<String>,
    /// The hash of each CA that the kubeconfig trusts, or the server's URL if it names none.
    pub authorities: BTreeSet<String>,
}

impl Fingerprint {
    /// What the configuration alone shows.
    pub fn of(config: &Config) -> Self {
        let authorities = match &config.root_cert {
            Some(bundle) => bundle
                .iter()
                .map(|ca| hex::encode(Sha256::digest(ca)))
                .collect(),
            None => [config.cluster_url.to_string()].into(),
        };
        Self {
            uid: None,
            authorities,
        }
    }

    /// What to remember after seeing `seen`, or why it is another cluster.
    pub fn follow(&self, seen: &Self) -> anyhow::Result<Self> {
        const REFUSED: &str =
            "the kubeconfig leads to another cluster, which needs a join token of its own";
        match (&self.uid, &seen.uid) {
            (Some(known), Some(uid)) => ensure!(
                known == uid,
                "{REFUSED}: kube-system has the UID {uid}, not {known}"
            ),
            // A CA is rotated by trusting the old and the new together for a while.
            _ => ensure!(
                !self.authorities.is_disjoint(&seen.authorities),
                "{REFUSED}: it trusts none of the enrolled cluster's certificate authorities"
            ),
        }
        Ok(Self {
            uid: seen.uid.clone().or_else(|| self.uid.clone()),
            authorities: seen.authorities.clone(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(uid: Option<&str>, authorities: &[&str]) -> Fingerprint {
        Fingerprint {
            uid: uid.map(Into::into),
            authorities: authorities.iter().map(|&ca| ca.into()).collect(),
        }
    }

    #[test]
    fn the_uid_outranks_the_authority() {
        let known = cluster(Some("one"), &["old"]);
        assert!(known.follow(&cluster(Some("one"), &["new"])).is_ok());
        assert!(known.follow(&cluster(Some("two"), &["old"])).is_err());
    }

    #[test]
    fn without_a_uid_authorities_must_overlap_at_each_step() {
        let known = cluster(Some("one"), &["old"]);
        assert!(known.follow(&cluster(None, &["new"])).is_err());
        let both = known.follow(&cluster(None, &["old", "new"])).unwrap();
        let after = both.follow(&cluster(None, &["new"])).unwrap();
        assert_eq!(after, cluster(Some("one"), &["new"]));
    }
}
