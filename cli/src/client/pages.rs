//! Reads paged calls to their end.

use tonic::Status;

/// Calls `page` with each page token in turn. It gives a page's items and the next token.
pub async fn all<T>(
    mut page: impl AsyncFnMut(String) -> Result<(Vec<T>, String), Status>,
) -> Result<Vec<T>, Status> {
    let (mut items, mut token) = page(String::new()).await?;
    while !token.is_empty() {
        let more;
        (more, token) = page(token).await?;
        items.extend(more);
    }
    Ok(items)
}
