//! Deadlines for requests, and which of the API server's answers need a person.

use std::{collections::BTreeSet, time::Duration};

use kube::core::Status;
use outrigger_model::listed;

use crate::member::ApiError;

/// Above the 10 s that an admission webhook gets by default.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);
/// Server-side apply reports an unknown field or an unreadable value as an internal error.
const MALFORMED: [&str; 2] = ["failed to create typed patch object", "failed to convert new object"];
/// How the API server words it, for different kinds.
const IMMUTABLE: [&str; 6] = [
    "is immutable",
    "may not change",
    "cannot change roleRef",
    "updates to statefulset spec",
    "may not be changed",
    "updates to parameters are forbidden",
];

pub async fn request<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    send(call, |status| status.message.clone()).await
}

/// The API server and its webhooks quote the values that they refuse.
pub async fn request_about_secret<T>(call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    send(call, without_values).await
}

pub async fn unless_absent<T>(call: impl Future<Output = kube::Result<T>>) -> kube::Result<Option<T>> {
    match call.await {
        Err(kube::Error::Api(status)) if status.code == 404 => Ok(None),
        result => result.map(Some),
    }
}

async fn send<T>(
    call: impl Future<Output = kube::Result<T>>,
    explain: fn(&Status) -> String,
) -> Result<T, ApiError> {
    match tokio::time::timeout(REQUEST_TIMEOUT, call).await {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(kube::Error::Api(status))) => Err(classify(&status, explain)),
        Ok(Err(kube::Error::BuildRequest(error))) => Err(ApiError::Rejected(error.to_string())),
        Ok(Err(error)) => Err(ApiError::Unavailable(format!("{:#}", anyhow::Error::new(error)))),
        Err(_) => Err(ApiError::Unavailable("the API server did not answer".into())),
    }
}

fn classify(status: &Status, explain: fn(&Status) -> String) -> ApiError {
    if let Some(fields) = immutable_fields(status) {
        ApiError::Immutable(fields)
    } else if let Some(name) = failing_webhook(status) {
        ApiError::Waiting(format!("the webhook {name} does not answer"))
    } else if needs_a_person(status) {
        ApiError::Rejected(explain(status))
    } else {
        ApiError::Unavailable(explain(status))
    }
}

/// Only if nothing else is wrong, or a new object would be refused too. The message quotes whole values.
fn immutable_fields(status: &Status) -> Option<String> {
    let causes = &status.details.as_ref().filter(|_| status.code == 422)?.causes;
    let is_immutable = |message: &str| IMMUTABLE.iter().any(|words| message.contains(words));
    let is_only_that = !causes.is_empty() && causes.iter().all(|cause| is_immutable(&cause.message));
    is_only_that.then(|| listed(BTreeSet::from_iter(causes.iter().map(|cause| &cause.field))))
}

fn failing_webhook(status: &Status) -> Option<&str> {
    let (_, rest) = status.message.split_once("failed calling webhook \"").filter(|_| status.code == 500)?;
    rest.split('"').next()
}

fn needs_a_person(status: &Status) -> bool {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    match status.code {
        403 => !causes.into_iter().any(|cause| cause.reason == "NamespaceTerminating"),
        400 | 404 | 405 | 413 | 415 | 422 => true,
        500 => MALFORMED.iter().any(|words| status.message.contains(words)),
        _ => false,
    }
}

fn without_values(status: &Status) -> String {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields: Vec<_> = causes.map(|cause| cause.field.as_str()).filter(|field| !field.is_empty()).collect();
    let place = if fields.is_empty() { String::new() } else { format!(" at {}", fields.join(", ")) };
    let reason =
        http::StatusCode::from_u16(status.code).map_or(status.code.to_string(), |code| code.to_string());
    format!("{reason}{place}; the message may quote its values, so see `kubectl apply --dry-run=server`")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    async fn refusal(code: u16, message: &str, cause: &str) -> kube::Result<()> {
        let causes = json!([{"reason": cause, "field": "data[password]", "message": message}]);
        let status = json!({"code": code, "message": message, "details": {"causes": causes}});
        Err(kube::Error::Api(Box::new(serde_json::from_value(status).unwrap())))
    }

    #[tokio::test]
    async fn only_a_refusal_needs_a_person() {
        let cases = [
            (422, "is invalid", "", true),
            (403, "forbidden", "", true),
            (403, "forbidden", "NamespaceTerminating", false),
            (500, "failed to create typed patch object: .spec.replica: field not declared", "", true),
            (500, "failed to convert new object (demo/s; /v1, Kind=Secret): illegal base64 data", "", true),
            (500, "failed calling webhook", "", false),
            (429, "slow down", "", false),
        ];
        for (code, message, cause, rejected) in cases {
            let expected = if rejected { ApiError::Rejected } else { ApiError::Unavailable };
            assert_eq!(request(refusal(code, message, cause)).await, Err(expected(message.into())));
        }
    }

    #[tokio::test]
    async fn a_secret_is_never_quoted() {
        for code in [422, 500] {
            let error =
                request_about_secret(refusal(code, "bad value hunter2", "")).await.unwrap_err().to_string();
            assert!(error.contains("data[password]") && !error.contains("hunter2"), "{error}");
        }
    }
}
