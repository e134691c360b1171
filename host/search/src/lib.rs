//! Text, chunks and indexes, driven only by the change feed.
