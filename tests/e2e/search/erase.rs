//! Erasing reaches the index, the text cache and the vectors.

use std::{collections::HashSet, fs, path::PathBuf};

use tantivy::{Index, schema::FieldType};
use tidegate_sim::openai::{self, OpenAi};

use super::{Api, OFF, library};
use crate::{
    harness::{Mirror, Mode, Tenant, ida, numbered, wait_until},
    upkeep::files,
};

impl Mirror {
    /// Those of `words` that the index still has, in lower case, as terms. Its files are compressed, so it is opened.
    /// They must be only those of its last commit, with no passage that is merely marked as deleted.
    #[track_caller]
    pub fn terms_among(&self, words: &[&str]) -> Vec<String> {
        let folder = self.file(".tidegate/search/index");
        let index = Index::open_in_dir(&folder).unwrap();
        let (used, mut terms) = (index.load_metas().unwrap().list_segment_files(), HashSet::new());
        for segment in index.reader().unwrap().searcher().segment_readers() {
            terms.extend(segment.has_deletes().then(|| b"(deleted passages)".to_vec()));
            for (field, _) in index.schema().fields().filter(|(_, it)| matches!(it.field_type(), FieldType::Str(_))) {
                let inverted = segment.inverted_index(field).unwrap();
                let mut stream = inverted.terms().stream().unwrap();
                while let Some((term, _)) = stream.next() {
                    terms.insert(term.to_vec());
                }
            }
        }
        let names = files(&folder).into_iter().map(|file| PathBuf::from(file.file_name().unwrap()));
        let strays = names
            .filter(|name| !used.contains(name) && !name.extension().is_some_and(|it| it == "json" || it == "lock"));
        let words = words.iter().map(|word| word.to_lowercase()).chain(["(deleted passages)".into()]);
        words.filter(|word| terms.contains(word.as_bytes())).chain(strays.map(|it| it.display().to_string())).collect()
    }

    /// Whether some file has the vector of this text, as a byte a dimension.
    fn has_vector(&self, text: &str) -> bool {
        let vector = openai::vector(openai::SMALL, text, DIMENSIONS);
        let scale = vector.iter().fold(0.0, |most, value| value.abs().max(most)) / 127.0;
        let is_it = |row: &[u8]| row.iter().zip(&vector).all(|(a, b)| (f32::from(*a as i8) - b / scale).abs() < 1.0);
        let has_it = |bytes: Vec<u8>| bytes.windows(DIMENSIONS).any(is_it);
        files(&self.file(".tidegate/search/vectors")).iter().any(|file| has_it(fs::read(file).unwrap()))
    }
}

const DIMENSIONS: usize = 16;
const SECRETS: [&str; 3] = ["Zq7Kx9", "Vb3Jm8", "Yt5Rw2"];

#[test]
fn nothing_of_any_version_is_left_whether_search_is_on_or_off() {
    for is_on in [true, false] {
        let tenant = library(&[
            ("Zq7Kx9.txt", "Vb3Jm8"),
            ("a.txt", "kept"),
            ("b.txt", "kept"),
            ("c.txt", "kept"),
            ("d.txt", "kept"),
        ]);
        let model = OpenAi::start();
        let mirror = tenant.synced(&format!("{}dimensions = {DIMENSIONS}", model.config(openai::SMALL)));
        mirror.search("first");
        tenant.documents.put("Zq7Kx9.txt", "Yt5Rw2");
        mirror.sync();
        let id = mirror.search("\"Yt5Rw2\"")[0]["id"].as_str().unwrap().to_owned();
        assert_eq!(mirror.terms_among(&SECRETS)[..3], ["zq7kx9", "vb3jm8", "yt5rw2"]);
        assert!(mirror.cached().len() == 3 && mirror.has_vector("Vb3Jm8") && mirror.has_vector("Yt5Rw2"));

        if !is_on {
            mirror.configure(&tenant.config(OFF));
        }
        mirror.store(&["erase", &id], 0);
        assert_eq!((mirror.terms_among(&SECRETS), mirror.cached().len()), (Vec::new(), 1));
        assert_eq!(["Vb3Jm8", "Yt5Rw2", "kept"].map(|text| mirror.has_vector(text)), [false, false, true]);
        SECRETS.iter().for_each(|secret| assert_eq!(mirror.files_with(secret), Vec::<PathBuf>::new()));
        mirror.configure(&tenant.config(""));
        assert_eq!(mirror.finds("kept Zq7Kx9"), "a.txt b.txt c.txt d.txt");
    }
}

#[test]
fn an_erasure_in_the_middle_of_serves_indexing_leaves_nothing_and_costs_nothing_else() {
    let tenant = Tenant::new(Mode::Hierarchical, [""; 0]);
    tenant.documents.put("Zq7Kx9.txt", "Vb3Jm8");
    let mirror = tenant.synced("");
    let id = mirror.record("Documents/Zq7Kx9.txt").id;
    numbered("", 600).iter().for_each(|path| tenant.documents.put(path, path.as_str()));
    mirror.sync();
    mirror.configure(&tenant.config("").replace("enabled = true", ""));
    let served = mirror.serve();
    wait_until("it is extracted", || mirror.cached().len() > 10);
    mirror.store(&["erase", &id], 0);

    let api = Api::new(&served, "default");
    assert_eq!(api.fresh_hits("txt&limit=1000", &format!("aad_oid:{}", ida().id)).len(), 600);
    served.stop();
    assert_eq!((mirror.terms_among(&SECRETS), mirror.cached().len()), (Vec::new(), 600));
    SECRETS.iter().for_each(|secret| assert_eq!(mirror.files_with(secret), Vec::<PathBuf>::new()));
}
