//! The demo's web app, as it runs in a pod.

use std::{convert::Infallible, net::SocketAddr};

use anyhow::{Context, Result};
use outrigger_telemetry::server::serve_page;
use tokio::net::TcpListener;

use crate::{interrupt::interruption, record::cluster_of_node};

/// Answers every request with `text` until told to stop. The name of one of the demo's nodes stands for
/// its cluster's name: a pod can learn the former, though its manifest is the same in every cluster.
pub async fn serve(listen: SocketAddr, text: Option<String>) -> Result<()> {
    let stop = interruption()?;
    let listener =
        TcpListener::bind(listen).await.with_context(|| format!("could not listen on {listen}"))?;
    tokio::select! {
        never = answer(listener, text.as_deref().unwrap_or("Outrigger demo")) => match never {},
        () = stop => Ok(()),
    }
}

async fn answer(listener: TcpListener, text: &str) -> Infallible {
    let page = format!("{}\n", cluster_of_node(text).unwrap_or(text)).into();
    serve_page(listener, page).await
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_demo_node_is_answered_as_its_cluster_and_other_text_as_it_is() {
        for (text, page) in [
            ("outrigger-eu-1-control-plane", "eu-1"),
            ("outrigger-0a1b2c-us-1-control-plane", "us-1"),
            ("outrigger-fan", "outrigger-fan"),
        ] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let address = listener.local_addr().unwrap();
            tokio::spawn(answer(listener, text));
            assert_eq!(crate::fetch(address, "web.global.test").await.unwrap(), page);
        }
    }
}
