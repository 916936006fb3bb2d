//! Compares one declared value with its live counterpart, and works out what it should become.

use serde_json::{Map, Value};

use super::{
    Difference, Grade,
    canonical::{digest, name_of},
    pairing::{closest_fit, partners},
    place::Place,
};

/// The worst difference between the two. `None` is a field that one side lacks.
pub(super) fn grade(declared: Option<&Value>, live: Option<&Value>, place: Place) -> Grade {
    let live = live.filter(|live| !live.is_null() || place.item);
    match (declared, live) {
        (None, None) => Grade::Equal,
        (None, Some(Value::Array(items))) if items.is_empty() => Grade::Equal,
        (None, Some(_)) if place.exact => Grade::Extra,
        (None, Some(_)) => Grade::Equal,
        (Some(Value::Object(_)), None) if place.presence_matters() => Grade::Changed,
        (Some(Value::Object(declared)), None) if !declared.is_empty() => {
            grade_map(declared, &Map::new(), place).max(Grade::Unsure)
        }
        (Some(declared), None) => place.grade_absent(declared),
        (Some(Value::Object(declared)), Some(Value::Object(live))) => {
            grade_map(declared, live, place)
        }
        (Some(Value::Array(declared)), Some(Value::Array(live))) => {
            grade_list(declared, live, place)
        }
        (Some(declared), Some(live)) => place.grade_leaf(declared, live),
    }
}

/// Stops at the first grade that nothing can outdo.
pub(super) fn worst(grades: impl Iterator<Item = Grade>) -> Grade {
    let mut worst = Grade::Equal;
    for grade in grades {
        worst = worst.max(grade);
        if worst == Grade::Changed {
            break;
        }
    }
    worst
}

/// The keys that matter: the declared ones and, where the comparison is exact, the live ones.
pub(super) fn keys<'a>(
    declared: &'a Map<String, Value>,
    live: &'a Map<String, Value>,
    exact: bool,
) -> impl Iterator<Item = &'a String> {
    let undeclared = exact.then(|| live.keys().filter(|key| !declared.contains_key(*key)));
    declared.keys().chain(undeclared.into_iter().flatten())
}

fn grade_map(declared: &Map<String, Value>, live: &Map<String, Value>, place: Place) -> Grade {
    let keys = keys(declared, live, place.exact);
    worst(keys.map(|key| grade(declared.get(key), live.get(key), place.field(key))))
}

fn grade_list(declared: &[Value], live: &[Value], place: Place) -> Grade {
    if declared == live {
        return Grade::Equal;
    }
    if place.is_ordered_list() {
        return grade_sequence(declared, live, place);
    }
    let surplus = place.exact && live.len() > declared.len();
    closest_fit(declared, live, place).max(if surplus { Grade::Extra } else { Grade::Equal })
}

fn grade_sequence(declared: &[Value], live: &[Value], place: Place) -> Grade {
    let grade = |(declared, live)| grade(Some(declared), Some(live), place.items());
    if declared.len() == live.len() {
        return worst(declared.iter().zip(live).map(grade));
    }
    // Admission may have added arguments around the declared ones.
    let mut rest = live.iter();
    let in_order = |wanted| rest.any(|found| grade((wanted, found)) == Grade::Equal);
    if !place.item && declared.iter().all(in_order) {
        Grade::Extra
    } else {
        Grade::Changed
    }
}

/// Applies declared values to live ones, and notes each difference that it mends.
#[derive(Default)]
pub(super) struct Merger {
    pub path: String,
    pub differences: Vec<Difference>,
}

impl Merger {
    /// Merges the field `place.key` of `into`.
    pub fn field(&mut self, declared: Option<&Value>, into: &mut Map<String, Value>, place: Place) {
        let graded = grade(declared, into.get(place.key), place);
        if graded == Grade::Equal {
            return;
        }
        let length = self.path.len();
        if length > 0 {
            self.path.push('.');
        }
        self.path.push_str(place.key);
        match (declared, into.get_mut(place.key)) {
            (Some(declared), Some(live)) => self.value(declared, live, graded, place),
            (Some(declared), None) => {
                let mut live = Value::Null;
                self.value(declared, &mut live, graded, place);
                into.insert(place.key.to_owned(), live);
            }
            (None, _) => self.note(graded, None, into.remove(place.key).as_ref()),
        }
        self.path.truncate(length);
    }

    fn value(&mut self, declared: &Value, live: &mut Value, graded: Grade, place: Place) {
        match (declared, live) {
            (Value::Object(declared), Value::Object(live)) => {
                let keys: Vec<String> = keys(declared, live, place.exact).cloned().collect();
                for key in &keys {
                    self.field(declared.get(key), live, place.field(key));
                }
            }
            (Value::Array(declared), Value::Array(live)) if !place.is_ordered_list() => {
                self.list(declared, live, place);
            }
            (declared, live) => {
                self.note(graded, Some(declared), Some(live));
                *live = declared.clone();
            }
        }
    }

    /// Live items keep their order.
    fn list(&mut self, declared: &[Value], live: &mut Vec<Value>, place: Place) {
        let partners = partners(declared, live, place);
        // For each live item that has a partner: the new items that go ahead of it.
        let mut ahead: Vec<Option<Vec<Value>>> = vec![None; live.len()];
        let mut added = Vec::new();
        for (item, partner) in declared.iter().zip(partners) {
            let Some(l) = partner else {
                self.item(item, |merger| merger.note(Grade::Changed, Some(item), None));
                added.push(item.clone());
                continue;
            };
            ahead[l] = Some(if place.exact {
                std::mem::take(&mut added)
            } else {
                Vec::new()
            });
            let graded = grade(Some(item), Some(&live[l]), place.items());
            if graded != Grade::Equal {
                self.item(item, |merger| {
                    merger.value(item, &mut live[l], graded, place.items())
                });
            }
        }
        for (item, ahead) in std::mem::take(live).into_iter().zip(ahead) {
            if ahead.is_none() && place.exact {
                self.item(&item, |merger| merger.note(Grade::Extra, None, Some(&item)));
            } else {
                live.extend(ahead.into_iter().flatten());
                live.push(item);
            }
        }
        live.append(&mut added);
    }

    /// Paths name an item and never number it, so they hold for any order.
    fn item(&mut self, item: &Value, merge: impl FnOnce(&mut Self)) {
        let length = self.path.len();
        self.path
            .extend(["[", name_of(item).unwrap_or_default(), "]"]);
        merge(self);
        self.path.truncate(length);
    }

    fn note(&mut self, grade: Grade, declared: Option<&Value>, live: Option<&Value>) {
        self.differences.push(Difference {
            path: self.path.clone(),
            grade,
            declared: declared.map(digest),
            live: live.map(digest),
            adds_anonymous_item: self.path.ends_with("[]")
                && declared.is_some_and(Value::is_object),
        });
    }
}
