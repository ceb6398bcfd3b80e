//! One line of the report. Scripts rely on its JSON.

use std::fmt::Display;

use serde::Serialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
pub enum Outcome {
    Passed,
    Skipped,
    /// It works now, and may not later.
    Warning,
    Failed,
}

#[derive(Debug, Clone, Serialize)]
pub struct Finding {
    pub check: &'static str,
    pub subject: String,
    pub result: Outcome,
    pub message: String,
    /// What another program said. That could be anything, so it stays out of the support bundle.
    pub quote: Option<String>,
}

impl Finding {
    pub fn new(check: &'static str, subject: impl Display, result: Outcome, message: impl Display) -> Self {
        Self { check, subject: subject.to_string(), result, message: message.to_string(), quote: None }
    }

    pub fn quoting(self, quote: impl Display) -> Self {
        Self { quote: Some(format!("{quote:#}")), ..self }
    }

    pub fn row(&self) -> [String; 4] {
        let result = match self.result {
            Outcome::Passed => "ok",
            Outcome::Skipped => "skipped",
            Outcome::Warning => "WARNING",
            Outcome::Failed => "FAILED",
        };
        let quote = self.quote.as_ref().map(|quote| format!(" ({quote})")).unwrap_or_default();
        [self.check.to_owned(), self.subject.clone(), result.to_owned(), format!("{}{quote}", self.message)]
    }
}
