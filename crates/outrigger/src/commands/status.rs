//! `outrigger status`.

use anyhow::Result;

use crate::{Globals, fleet::Fleet, text, views};

pub async fn run(globals: &Globals) -> Result<()> {
    let status = views::Status::from(Fleet::open(globals)?.read().await?.status);
    globals.output.print(&status, text::status(&status))
}
