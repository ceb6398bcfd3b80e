//! `outrigger app validate`.

use anyhow::{Result, ensure};
use outrigger_api::{Validation, validate};
use serde_json::json;

use super::input::Files;
use crate::{Globals, output::note, text::printable};

/// Check resources, or plain manifests, as a hub would. Needs no hub
#[derive(clap::Args)]
#[command(after_help = "Examples:
  outrigger app validate fleet/
  kubectl kustomize overlays/prod | outrigger app validate - --namespace shop")]
pub struct Validate {
    #[command(flatten)]
    files: Files,
    /// The namespace of whatever names none
    #[arg(long, default_value = "default")]
    namespace: String,
}

impl Validate {
    pub fn run(self, globals: &Globals) -> Result<()> {
        let Validation { valid, warnings, errors } = match self.files.read() {
            Ok(input) => validate(&input, &self.namespace),
            Err(error) => Validation { errors: vec![format!("{error:#}")], ..Validation::default() },
        };
        warnings.iter().for_each(|warning| note(printable(&format!("warning: {warning}"))));
        let lines = Vec::from_iter(valid.iter().map(|what| printable(&format!("valid: {what}"))));
        let outcome =
            json!({"valid": errors.is_empty(), "checked": valid, "warnings": warnings, "errors": errors});
        if !lines.is_empty() || globals.output == crate::output::Format::Json {
            globals.output.print(&outcome, lines.join("\n"))?;
        }
        ensure!(
            errors.is_empty(),
            Vec::from_iter(errors.iter().map(|error| printable(error))).join("\nerror: ")
        );
        Ok(())
    }
}
