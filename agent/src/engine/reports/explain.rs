//! Why a namespace or an object is the way it is. The hub adds why each policy is here.

use muster_policy::eval::Finding;
use muster_proto::v1;

use super::results;
use crate::engine::{
    cluster::object::{Name, ObjectId},
    state::{State, policy::Policy},
};

/// Of each sort, for one policy.
const MOST_OBJECTS: usize = 50;

fn link(policy: &str, topic: &str, text: String) -> v1::Explanation {
    v1::Explanation {
        policy: policy.into(),
        topic: topic.into(),
        text: results::clip(text),
        finding: None,
    }
}

struct Subject<'a> {
    query: &'a v1::ExplainQuery,
    state: &'a State,
}

impl Subject<'_> {
    fn is_cluster(&self) -> bool {
        self.query.namespace.is_empty() && self.query.name.is_empty()
    }

    fn includes(&self, kind: &str, plural: &str, namespace: &str, name: &str) -> bool {
        let query = self.query;
        let is_kind = [kind, plural]
            .iter()
            .any(|k| k.eq_ignore_ascii_case(&query.kind));
        self.is_cluster()
            || query.namespace == namespace
                && (query.name.is_empty() || query.name == name)
                && (query.kind.is_empty() || is_kind)
    }

    fn has_object(&self, id: &ObjectId) -> bool {
        self.includes(
            &id.resource.kind,
            &id.resource.plural,
            &id.spot.namespace,
            &id.spot.name,
        )
    }

    fn has_finding(&self, finding: &Finding) -> bool {
        let resource = self
            .state
            .catalog
            .peek(&finding.api_version(), finding.kind());
        let resource = resource.ok().flatten();
        let plural = resource.as_ref().map_or("", |resource| &resource.plural);
        self.includes(finding.kind(), plural, finding.namespace(), finding.name())
    }
}

impl State {
    pub(super) fn explain(&self, query: &v1::ExplainQuery) -> Vec<v1::Explanation> {
        let subject = Subject { query, state: self };
        let mut chain = Vec::new();
        for (id, policy) in &self.policies {
            let verdicts = self.explain_verdicts(id, policy, &subject);
            // Of an object, only the policies that have to do with it.
            if query.name.is_empty() || !verdicts.is_empty() {
                let selection = self.explain_selection(policy, &query.namespace);
                chain.extend(selection.map(|text| link(id, "selection", text)));
                let excuse = self.orders.waivers_for(id).excuse(&query.namespace);
                chain.extend(excuse.map(|text| link(id, "waiver", text)));
            }
            chain.extend(verdicts);
            chain.extend(explain_hold(policy, &subject).map(|text| link(id, "hold", text)));
        }
        if !subject.is_cluster() {
            chain.extend(self.explain_ownership(&subject));
        }
        chain
    }

    fn explain_selection(&self, policy: &Policy, namespace: &str) -> Option<String> {
        let selection = self.selection_of(policy)?;
        let selector = &selection.selector;
        Some(match (&selection.blind, self.namespaces.get(namespace)) {
            (Some(blind), _) => format!("not known: {blind}"),
            _ if namespace.is_empty() => {
                format!("{selector} selects {} here", selection.members.len())
            }
            (None, Some((_, found))) => selector.explain(found, selection.roll.as_deref()),
            (None, None) if self.namespaces.is_scoped() => {
                "not selected: it does not exist, or is outside this agent's scope".into()
            }
            (None, None) => "not selected: it does not exist".into(),
        })
    }

    fn explain_verdicts(
        &self,
        id: &Name,
        policy: &Policy,
        subject: &Subject,
    ) -> Vec<v1::Explanation> {
        if subject.is_cluster() {
            return vec![link(id, "verdict", self.message_of(policy))];
        }
        let namespace = Name::from(subject.query.namespace.as_str());
        let findings = policy
            .findings_in(&namespace)
            .filter(|found| subject.has_finding(found));
        let mut verdicts: Vec<_> = findings
            .take(MOST_OBJECTS)
            .map(|finding| v1::Explanation {
                finding: Some(results::full(id, finding)),
                ..link(id, "verdict", finding.message())
            })
            .collect();
        if subject.query.name.is_empty() || !verdicts.is_empty() {
            let ruling = self.ruling(policy);
            verdicts
                .extend(ruling.map(|(state, why)| link(id, "verdict", format!("{state}; {why}"))));
        }
        verdicts
    }

    fn explain_ownership(&self, subject: &Subject) -> Vec<v1::Explanation> {
        let owned = self.ledger.owned(Some(&subject.query.namespace));
        let owned = owned.filter(|(id, _)| subject.has_object(id));
        let mut chain: Vec<_> = owned
            .take(MOST_OBJECTS)
            .map(|(id, mark)| {
                let origin = if mark.created { "created" } else { "adopted" };
                let is_loose = self.ledger.is_loose(&mark.policy, &id);
                let ending = if is_loose {
                    ", which no longer wants it"
                } else {
                    ""
                };
                link(
                    &mark.policy,
                    "ownership",
                    format!("{id} was {origin} by this policy{ending}"),
                )
            })
            .collect();
        if chain.is_empty() && !subject.query.name.is_empty() {
            chain.push(link("", "ownership", "no policy is known to own it".into()));
        }
        chain
    }
}

fn explain_hold(policy: &Policy, subject: &Subject) -> Option<String> {
    let held = policy
        .pruning
        .held
        .as_ref()
        .filter(|_| policy.terms.prunes())?;
    let here = held
        .objects
        .iter()
        .filter(|id| subject.has_object(id))
        .count();
    let why = match &held.reasons[..] {
        [] => "the hub has not cleared them across the fleet".into(),
        reasons => reasons.join("; "),
    };
    let all = held.objects.len();
    (here > 0).then(|| format!("{all} deletions are held, {here} of them here: {why}"))
}
