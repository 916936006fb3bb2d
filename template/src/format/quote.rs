//! Go's string quoting.

/// `%q`.
pub(crate) fn quote(text: &str) -> String {
    quote_with(text, '"', false)
}

pub(crate) fn is_printable(character: char) -> bool {
    let invisible = matches!(character, '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{206f}' | '\u{e000}'..='\u{f8ff}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}');
    character == ' ' || !(character.is_control() || character.is_whitespace() || invisible)
}

pub(super) fn quote_with(text: &str, quote: char, ascii_only: bool) -> String {
    let mut out = String::from(quote);
    for character in text.chars() {
        let code = u32::from(character);
        match character {
            _ if character == quote || character == '\\' => out.extend(['\\', character]),
            '\u{7}'..='\r' => out.extend(['\\', char::from(b"abtnvfr"[code as usize - 7])]),
            _ if is_printable(character) && (character.is_ascii() || !ascii_only) => {
                out.push(character)
            }
            '\0'..='\u{7f}' => out += &format!("\\x{code:02x}"),
            '\u{80}'..='\u{ffff}' => out += &format!("\\u{code:04x}"),
            _ => out += &format!("\\U{code:08x}"),
        }
    }
    out.push(quote);
    out
}
