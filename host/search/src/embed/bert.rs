//! Runs a BERT model on the processor. Everything here blocks.

use candle_core::{DType, Device, Tensor};
use candle_nn::VarBuilder;
use candle_transformers::models::bert::BertModel;
use tokenizers::{Tokenizer, TruncationParams};

use super::{
    ModelId, Prompts, Refused, Role, Vectors,
    card::{self, Card, Files, Pooling, TOKENIZER, WEIGHTS},
    finish,
};

/// Padding included. A larger batch is no faster on a processor, and takes more memory.
const BATCH_TOKENS: usize = 1024;
/// Far more than a token stands for. The tokenizer reads all of a text before it cuts it.
const MAX_BYTES_PER_TOKEN: usize = 100;

pub(super) struct Bert {
    pub id: ModelId,
    card: Card,
    tokenizer: Tokenizer,
    network: BertModel,
}

impl Bert {
    /// `prompts` take the place of the model's own.
    pub fn load(files: &Files, prompts: Prompts) -> Result<Bert, String> {
        let mut card = Card::read(files)?;
        card.prompts =
            Prompts { query: prompts.query.or(card.prompts.query), passage: prompts.passage.or(card.prompts.passage) };
        if card.max_tokens < 4 {
            return Err(format!("it reads only {} tokens of a text; raise `max_seq_length`", card.max_tokens));
        }

        let damaged = |cause| card::damaged(TOKENIZER, cause);
        let mut tokenizer = Tokenizer::from_bytes(card::text(files, TOKENIZER)?).map_err(damaged)?;
        let truncation = TruncationParams { max_length: card.max_tokens, ..TruncationParams::default() };
        tokenizer.with_padding(None).with_truncation(Some(truncation)).map_err(damaged)?;

        let weights = files.get(WEIGHTS).ok_or_else(|| card::missing(WEIGHTS))?;
        if weights.starts_with(b"version https://git-lfs") {
            return Err(format!("its {WEIGHTS} is only a pointer; run `git lfs pull` in its folder"));
        }
        let network = VarBuilder::from_slice_safetensors(weights, DType::F32, &Device::Cpu)
            .and_then(|weights| BertModel::load(weights, &card.architecture))
            .map_err(|cause| card::damaged(WEIGHTS, first_line(&cause)))?;

        let id = ModelId::of(files.values().map(Vec::as_slice).chain([card.prompts.of(Role::Passage).as_bytes()]));
        Ok(Bert { id, card, tokenizer, network })
    }

    pub fn embed(&self, texts: &[String], role: Role) -> Result<Vectors, String> {
        let prompt = self.card.prompts.of(role);
        let tokenize = |text: &str| self.tokenize(text).map_err(|cause| card::damaged(TOKENIZER, cause));
        // A prompt on its own ends with a separator, which is not there when a text follows.
        let unpooled =
            if self.card.pools_prompt || prompt.is_empty() { 0 } else { tokenize(prompt)?.len().saturating_sub(1) };
        let tokens = texts.iter().map(|text| tokenize(&format!("{prompt}{text}"))).collect::<Result<Vec<_>, _>>()?;

        let mut vectors = vec![Err(Refused("it holds nothing that the model reads".to_owned())); texts.len()];
        let mut order = Vec::from_iter((0..texts.len()).filter(|&text| tokens[text].len() > unpooled));
        order.sort_by_key(|&text| std::cmp::Reverse(tokens[text].len()));
        let mut rest = &order[..];
        while let Some(&longest) = rest.first() {
            let batch;
            (batch, rest) = rest.split_at((BATCH_TOKENS / tokens[longest].len()).clamp(1, rest.len()));
            let rows = Vec::from_iter(batch.iter().map(|&text| &tokens[text][..]));
            let pooled = self.run(&rows, unpooled).map_err(|cause| card::damaged(WEIGHTS, first_line(&cause)))?;
            for (&text, vector) in batch.iter().zip(pooled) {
                vectors[text] = finish(vector, self.card.is_cosine);
            }
        }
        Ok(vectors)
    }

    fn tokenize(&self, text: &str) -> tokenizers::Result<Vec<u32>> {
        let text = text.trim();
        let text = &text[..text.floor_char_boundary(self.card.max_tokens * MAX_BYTES_PER_TOKEN)];
        let text = if self.card.lowers_case { text.to_lowercase() } else { text.to_owned() };
        Ok(self.tokenizer.encode_fast(text, true)?.get_ids().to_vec())
    }

    /// The first row is the longest.
    fn run(&self, rows: &[&[u32]], unpooled: usize) -> candle_core::Result<Vec<Vec<f32>>> {
        let width = rows[0].len();
        let padded = |cell: &dyn Fn(Option<u32>) -> u32| {
            let cells = rows.iter().flat_map(|row| (0..width).map(move |column| cell(row.get(column).copied())));
            Tensor::from_vec(cells.collect(), (rows.len(), width), &Device::Cpu)
        };
        let ids = padded(&|token| token.unwrap_or(self.card.architecture.pad_token_id as u32))?;
        let mask = padded(&|token| token.is_some().into())?;
        let states = self.network.forward(&ids, &ids.zeros_like()?, Some(&mask))?;

        let pool = |(index, row): (usize, &&[u32])| {
            let states = states.get(index)?;
            let counted = states.narrow(0, unpooled, row.len() - unpooled)?;
            match self.card.pooling {
                Pooling::First => states.get(0),
                Pooling::Last => states.get(row.len() - 1),
                Pooling::Mean => counted.mean(0),
                Pooling::Max => counted.max(0),
            }?
            .to_vec1()
        };
        rows.iter().enumerate().map(pool).collect()
    }
}

/// The rest is a backtrace.
fn first_line(error: &candle_core::Error) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}
