//! Slack's angle-bracket markup, made readable.

use tidegate_sdk::Result;

pub enum Mention<'a> {
    User(&'a str),
    Channel(&'a str),
}

/// Brackets are read before entities, so that text that was typed never becomes a mention.
pub fn readable(text: &str, name_of: impl Fn(Mention) -> Result<Option<String>>) -> Result<String> {
    let mut pieces = text.split('<');
    let mut plain = unescape(pieces.next().unwrap_or_default());
    for piece in pieces {
        let Some((inside, after)) = piece.split_once('>') else {
            plain += &format!("<{}", unescape(piece));
            continue;
        };
        let (target, label) = inside.split_once('|').unwrap_or((inside, ""));
        let label = Some(unescape(label)).filter(|label| !label.is_empty());
        plain += &match (target.split_at_checked(1), label) {
            (Some(("@", id)), label) => {
                let name = name_of(Mention::User(id))?.filter(|name| name != id);
                format!("@{}", name.or(label).as_deref().unwrap_or(id))
            }
            (Some(("#", _)), Some(label)) => format!("#{label}"),
            (Some(("#", id)), None) => format!("#{}", name_of(Mention::Channel(id))?.as_deref().unwrap_or(id)),
            (Some(("!", "here" | "channel" | "everyone")), _) | (Some(("!", _)), None) => {
                format!("@{}", target[1..].trim_start_matches("subteam^"))
            }
            (Some(("!", _)), Some(label)) => label,
            (_, Some(label)) if unescape(target).trim_start_matches("mailto:") == label => label,
            (_, Some(label)) => format!("{label} ({})", unescape(target)),
            (_, None) => unescape(target),
        };
        plain += &unescape(after);
    }
    Ok(plain)
}

fn unescape(text: &str) -> String {
    if !text.contains('&') {
        return text.into();
    }
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// The inverse, for text that Slack sends unescaped.
pub fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
