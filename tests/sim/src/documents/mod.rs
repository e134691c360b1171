//! Real PDF and Office files, written from their specifications. The same text always gives the same bytes.

mod office;
mod pdf;
mod zip;

pub use office::{docx, pptx, xlsx};
pub use pdf::pdf;
pub use zip::{zip, zip_bomb};
