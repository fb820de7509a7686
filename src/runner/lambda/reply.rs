//! Telling a function's result from its failure, which each server reports in its own way.

use serde::Deserialize;
use serde_json::Value;

use crate::runner::failure::Failure;

pub struct Reply {
    pub status: u16,
    /// Whether it has the header `X-Amz-Function-Error`.
    pub has_error_header: bool,
    pub body: String,
}

/// The members that errors have: a function's, `cargo lambda watch`'s own, and AWS's own.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorBody {
    error_type: Option<Value>,
    error_message: Option<Value>,
    title: Option<Value>,
    detail: Option<Value>,
}

impl Reply {
    pub fn judge(&self) -> Result<(), Failure> {
        let body = self.body.trim();
        let error: ErrorBody =
            if body.starts_with('{') { serde_json::from_str(body).unwrap_or_default() } else { ErrorBody::default() };
        let is_accepted = (200..300).contains(&self.status);
        // The Runtime Interface Emulator answers these two with a plain 200.
        let looks_like_error = error.error_type.is_some() && error.error_message.is_some();
        let is_timeout = body.starts_with("Task timed out after ");

        let (lead, words) = if looks_like_error || is_timeout || self.has_error_header {
            ("the function failed".to_owned(), [error.error_message, error.error_type])
        } else if is_accepted {
            return Ok(());
        } else if self.status == 408 {
            return Err(Failure::new("the server timed out waiting for the function (status 408)"));
        } else {
            (format!("the server answered {}", self.status), [error.detail, error.title])
        };
        let text = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        Err(Failure::new(match words.map(|word| word.map(text)) {
            [Some(message), Some(kind)] => format!("{lead}: {message} ({kind})"),
            [Some(message), None] => format!("{lead}: {message}"),
            _ if body.is_empty() => lead,
            _ => format!("{lead}: {body}"),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn verdict(status: u16, header: Option<&str>, body: &str) -> Option<String> {
        let reply = Reply { status, has_error_header: header.is_some(), body: body.to_owned() };
        reply.judge().err().map(|failure| failure.message)
    }

    #[test]
    fn each_servers_way_of_failing_is_a_failure() {
        let error = r#"{"errorType":"Kind","errorMessage":"no luck"}"#;
        for (status, header, body, message) in [
            (500, None, error, "the function failed: no luck (Kind)"),
            (200, None, error, "the function failed: no luck (Kind)"),
            (200, Some("Unhandled"), r#"{"errorMessage":"no luck"}"#, "the function failed: no luck"),
            (200, Some("Handled"), "", "the function failed"),
            (200, None, "Task timed out after 3.00 seconds", "the function failed: Task timed out after 3.00 seconds"),
            (404, None, r#"{"title":"Missing","detail":"gone"}"#, "the server answered 404: gone (Missing)"),
            (302, None, "", "the server answered 302"),
            (502, None, "<html>", "the server answered 502: <html>"),
        ] {
            assert_eq!(verdict(status, header, body).as_deref(), Some(message));
        }
    }

    #[test]
    fn a_result_that_only_mentions_errors_is_a_success() {
        for body in [
            "",
            r#"{"errorMessage":"none"}"#,
            r#"{"errorType":null,"errorMessage":null}"#,
            r#"{"seen":{"errorType":"a","errorMessage":"b"}}"#,
            r#"["a","b","c","d"]"#,
            r#""Task timed out after 3.00 seconds""#,
        ] {
            assert_eq!(verdict(200, None, body), None, "{body}");
        }
        assert_eq!(verdict(202, None, ""), None);
    }
}
