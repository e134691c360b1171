//! Format guests: a document's bytes go in, and Markdown comes out.

use std::{sync::Arc, time::Duration};

use tidegate_model::text::{Attachment, Extraction, NoText, Position, Section};
use wasmtime::component::{Component, Linker};

use crate::{
    Cause, Limits, LoadError,
    error::explain,
    limits::MIB,
    log::{Log, printable},
    state::{Grants, State},
    ticker::Ticker,
    wasi::Clock,
};

mod wit {
    wasmtime::component::bindgen!({ path: "../../wit/format", world: "format", exports: { default: async } });
}

impl Limits {
    /// For one document. A parser holds a compressed document many times over, so it gets more than a connector.
    pub fn for_formats() -> Limits {
        Limits {
            memory_bytes: 2048 * MIB,
            cpu_time: Duration::from_secs(120),
            value_bytes: 256 * MIB,
            ..Limits::default()
        }
    }
}

/// A format guest, compiled and linked. Clones share it.
#[derive(Clone)]
pub struct Format {
    linked: wit::FormatPre<State>,
    ticker: Arc<Ticker>,
}

impl Format {
    pub(crate) fn link(linker: &Linker<State>, compiled: &Component, ticker: Arc<Ticker>) -> Result<Format, LoadError> {
        let linked = linker.instantiate_pre(compiled).and_then(wit::FormatPre::new);
        Ok(Format { linked: linked.map_err(|error| LoadError::NotAFormat(explain(error)))?, ticker })
    }

    /// Runs a new instance, so nothing of one document is there when the next is read. The outer error says that
    /// this machine could not start one, and nothing about the document.
    pub async fn extract(
        &self,
        kind: &str,
        bytes: &[u8],
        limits: Limits,
    ) -> Result<Result<Extraction, NoText>, LoadError> {
        // What a parser prints may quote the document, so none of it is logged.
        let grants = Arc::new(Grants { http: None, clock: Clock::Stopped, log: Arc::new(Log::silent()), limits });
        let mut store = State::store(self.linked.engine(), &grants);
        store.set_epoch_deadline(1);
        store.data_mut().begin_call();

        let (meter, mut has_started) = (store.data().meter.clone(), false);
        let code = async {
            let instance = self.linked.instantiate_async(&mut store).await?;
            has_started = true;
            instance.call_extract(&mut store, kind, bytes).await
        };
        let outcome = meter.watch(&self.ticker, &limits, code).await;
        match outcome {
            Ok(answer) => Ok(answer.map(Into::into).map_err(Into::into)),
            Err(Cause::Crashed(error)) if !has_started => Err(LoadError::Engine(error)),
            Err(cause) => Ok(Err(NoText::Stopped(cause.for_a_document()))),
        }
    }
}

impl From<wit::Extraction> for Extraction {
    fn from(wit::Extraction { title, sections, attachments }: wit::Extraction) -> Extraction {
        let sections = sections.into_iter().map(|wit::Section { position, markdown }| Section {
            position: position.map(Into::into),
            markdown: without_controls(markdown),
        });
        let attachments = attachments.into_iter().map(|wit::Attachment { name, media_type, bytes }| Attachment {
            name: label(&name),
            media_type: media_type.as_deref().map(label),
            bytes: bytes.into(),
        });
        Extraction {
            title: title.as_deref().map(label).filter(|title| !title.is_empty()),
            sections: sections.filter(|section| !section.markdown.trim().is_empty()).collect(),
            attachments: attachments.collect(),
        }
    }
}

impl From<wit::Position> for Position {
    fn from(position: wit::Position) -> Position {
        match position {
            wit::Position::Page(number) => Position::Page(number),
            wit::Position::Slide(number) => Position::Slide(number),
            wit::Position::Sheet(name) => Position::Sheet(label(&name)),
            wit::Position::Message(id) => Position::Message(label(&id)),
        }
    }
}

impl From<wit::Refusal> for NoText {
    fn from(refusal: wit::Refusal) -> NoText {
        match refusal {
            wit::Refusal::Scan => NoText::Scan,
            wit::Refusal::Encrypted => NoText::Encrypted,
            wit::Refusal::UnknownType => NoText::UnknownType(None),
            wit::Refusal::Damaged(detail) => NoText::Damaged(printable(&detail)),
            wit::Refusal::Unpacks(limit) => NoText::Unpacks(limit),
        }
    }
}

/// Every chunk of a document repeats its title and position, so each is one short line.
fn label(text: &str) -> String {
    const CHARACTERS: usize = 255;
    let text = without_colours(text);
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1).take(CHARACTERS).collect()
}

/// A space takes a control character's place, since it may be all that parts two words.
fn without_controls(text: String) -> String {
    let is_unwanted = |c: char| c.is_control() && c != '\n' && c != '\t';
    if text.contains(is_unwanted) {
        without_colours(&text).replace("\r\n", "\n").replace(is_unwanted, " ")
    } else {
        text
    }
}

/// A log's colour codes go whole. What follows their first character would stick to the next word.
fn without_colours(text: &str) -> String {
    let mut pieces = text.split("\x1b[");
    let first = pieces.next();
    let rest = pieces.flat_map(|piece| {
        let uncoloured = piece.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix('m');
        uncoloured.map_or([" [", piece], |text| ["", text])
    });
    first.into_iter().chain(rest).collect()
}
