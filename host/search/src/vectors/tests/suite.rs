use std::collections::BTreeSet;

use super::*;

pub async fn a_reader_of_ten_in_a_hundred_thousand_gets_those_ten(place: &Place) {
    let (index, mut all) = (place.open("a"), entries(0..100_000));
    for batch in all.chunks(25_000) {
        index.put(MODEL, batch.to_vec()).await.unwrap();
    }
    assert_exact(&*index, &query(7), &all, 20).await;
    assert_exact(&*index, &query(7), &entries((0..100_000).step_by(10_000)), 10).await;
    all.sort_by_cached_key(|(_, vector)| (similarity(&query(7), vector) * 1e6) as i64);
    assert_exact(&*index, &query(7), &all[..10], 50).await;
}

/// They differ by less than one step of a byte.
pub async fn near_duplicates_are_told_apart(place: &Place) {
    let blend =
        |(key, noise): (Key, Vec<f32>)| (key, vector(0).iter().zip(noise).map(|(a, b)| a + b / 200.0).collect());
    let (index, all) = (place.open("a"), Vec::from_iter(entries(1..2000).into_iter().map(blend)));
    index.put(MODEL, all.clone()).await.unwrap();
    for number in 0..10 {
        assert_exact(&*index, &query(number), &all, 10).await;
    }
}

pub async fn equals_rank_by_key(place: &Place) {
    let (index, mut all) = (place.open("a"), keys(0..40));
    index.put(MODEL, all.iter().map(|&key| (key, vector(0))).collect()).await.unwrap();
    let found = index.nearest(&query(0), all.repeat(2), 30).await.unwrap();
    all.sort();
    assert_eq!(Vec::from_iter(found.iter().map(|it| it.key)), all[..30]);
    assert_eq!(index.nearest(&query(0), all, 0).await.unwrap(), []);
}

pub async fn it_agrees_with_a_map_through_any_history(place: &Place) {
    let (handles, mut random, mut held) =
        ([place.open("a"), place.open("a")], fastrand::Rng::with_seed(1), BTreeSet::new());
    for step in 0..60 {
        let (index, count) = (&handles[random.usize(..2)], random.usize(..40));
        let numbers = Vec::from_iter((0..if step % 20 == 19 { 0 } else { count }).map(|_| random.u64(..50)));
        let mut seen = held.clone();
        let absent = keys(numbers.iter().copied().filter(|&number| seen.insert(number)));
        assert_eq!(index.missing(MODEL, keys(numbers.clone())).await.unwrap(), absent);
        if step % 4 == 3 {
            let removed = held.extract_if(.., |number| !numbers.contains(number)).count();
            assert_eq!(index.retain(keys(numbers)).await.unwrap(), removed as u64);
        } else {
            index.put(MODEL, entries(numbers)).await.unwrap();
            held = seen;
        }
        let everything = keys(0..50).into_iter().chain([Key(0), Key(1)]).collect();
        assert_eq!(index.nearest(&query(step), everything, 99).await.unwrap().len(), held.len());
        assert_exact(&**index, &query(step), &entries(held.iter().copied()), 5).await;
    }
}

pub async fn tenants_and_models_are_kept_apart(place: &Place) {
    let (ours, theirs) = (place.open("acme"), place.open("Acme"));
    let count = async |index: &Arc<dyn VectorIndex>, model| {
        index.nearest(&Query { model, ..query(0) }, keys(0..9), 9).await.unwrap().len()
    };
    ours.put(MODEL, entries(0..2)).await.unwrap();
    ours.put(OTHER_MODEL, entries(2..5)).await.unwrap();
    theirs.put(MODEL, entries(5..9)).await.unwrap();
    assert_eq!([count(&ours, MODEL).await, count(&ours, OTHER_MODEL).await, count(&theirs, MODEL).await], [2, 3, 4]);
    assert_eq!(ours.missing(OTHER_MODEL, keys([0, 2, 5])).await.unwrap(), keys([0, 5]));

    assert_eq!(ours.retain(keys([1, 2])).await.unwrap(), 3);
    ours.drop_other_models(OTHER_MODEL).await.unwrap();
    assert_eq!([count(&ours, MODEL).await, count(&ours, OTHER_MODEL).await, count(&theirs, MODEL).await], [0, 1, 4]);
}

pub async fn a_vector_of_the_wrong_shape_is_refused(place: &Place) {
    let index = place.open("a");
    index.put(MODEL, entries([0])).await.unwrap();
    let short = index.put(MODEL, vec![(key(1), vec![1.0; 3])]).await;
    assert!(matches!(short, Err(VectorError::Dimensions { held: DIMENSIONS, given: 3 })));
    let short = index.nearest(&Query { model: MODEL, vector: vec![1.0; 3] }, keys([0]), 1).await;
    assert!(matches!(short, Err(VectorError::Dimensions { .. })));
    for entry in [(key(1), vec![f32::NAN; DIMENSIONS]), (key(1), Vec::new()), (Key(0), vector(1))] {
        assert!(matches!(index.put(MODEL, vec![entry]).await, Err(VectorError::Malformed)));
    }
    index.retain(Vec::new()).await.unwrap();
    index.put(MODEL, vec![(key(1), vec![1.0; 3])]).await.expect("an emptied index takes any width");
}

pub async fn an_erased_vector_is_in_no_file(place: &Place) {
    let index = place.open("a");
    index.put(MODEL, entries(0..5)).await.unwrap();
    index.put(OTHER_MODEL, entries(0..5)).await.unwrap();
    assert!(place.has_bytes_of(4));
    index.retain(keys(0..4)).await.unwrap();
    index.scrub().await.unwrap();
    assert!(!place.has_bytes_of(4) && place.has_bytes_of(3));
}

pub async fn readers_are_right_while_two_write(place: &Place) {
    let write = |first: u64| {
        let index = place.open("a");
        tokio::spawn(async move {
            for round in 0..15 {
                index.put(MODEL, entries((0..50).chain((first + round * 50..).take(50)))).await.unwrap();
                index.retain(keys(0..50)).await.unwrap();
            }
        })
    };
    let (reader, writers) = (place.open("a"), [write(50), write(1000)]);
    let scores: HashMap<Key, f32> =
        entries(0..2000).into_iter().map(|(key, it)| (key, similarity(&query(0), &it))).collect();
    while !writers.iter().all(|writer| writer.is_finished()) {
        let found = reader.nearest(&query(0), keys(0..2000), 2000).await.unwrap();
        assert!(found.iter().all(|it| (it.similarity - scores[&it.key]).abs() < 5e-5));
    }
    for writer in writers {
        writer.await.unwrap();
    }
    assert_exact(&*reader, &query(0), &entries(0..50), 50).await;
    assert_eq!(reader.retain(Vec::new()).await.unwrap(), 50);
}
