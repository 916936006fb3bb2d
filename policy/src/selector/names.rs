//! Kubernetes' rules for names and labels.

use super::Invalid;

/// Checks the name of a namespace or a cluster.
pub fn check_dns_label(name: &str) -> Result<(), Invalid> {
    if name.len() <= 63 && is_dns_part(name) {
        return Ok(());
    }
    Err(Invalid(format!(
        "{name:?} is not a valid name: use up to 63 lowercase letters, digits and '-', \
         with a letter or digit at each end"
    )))
}

/// Checks the name of a document.
pub fn check_dns_subdomain(name: &str) -> Result<(), Invalid> {
    if is_dns_subdomain(name) {
        return Ok(());
    }
    Err(Invalid(format!(
        "{name:?} is not a valid name: use up to 253 lowercase letters, digits, '-' and '.', \
         with a letter or digit at each end"
    )))
}

pub fn check_label_key(key: &str) -> Result<(), Invalid> {
    let valid = match key.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_label_word(name),
        None => is_label_word(key),
    };
    if valid {
        return Ok(());
    }
    Err(Invalid(format!(
        "{key:?} is not a valid label key: use an optional DNS prefix and '/', then up to 63 \
         letters, digits, '-', '_' and '.', with a letter or digit at each end"
    )))
}

pub fn check_label_value(value: &str) -> Result<(), Invalid> {
    if value.is_empty() || is_label_word(value) {
        return Ok(());
    }
    Err(Invalid(format!(
        "{value:?} is not a valid label value: use up to 63 letters, digits, '-', '_' and '.', \
         with a letter or digit at each end"
    )))
}

fn is_dns_subdomain(name: &str) -> bool {
    name.len() <= 253 && name.split('.').all(is_dns_part)
}

fn is_dns_part(part: &str) -> bool {
    is_word(part, |c| c.is_ascii_lowercase() || c.is_ascii_digit(), "-")
}

fn is_label_word(word: &str) -> bool {
    word.len() <= 63 && is_word(word, |c| c.is_ascii_alphanumeric(), "-_.")
}

fn is_word(word: &str, anywhere: fn(char) -> bool, inside: &str) -> bool {
    word.starts_with(anywhere)
        && word.ends_with(anywhere)
        && word.chars().all(|c| anywhere(c) || inside.contains(c))
}
