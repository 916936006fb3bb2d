//! The Go template language and its function library.
