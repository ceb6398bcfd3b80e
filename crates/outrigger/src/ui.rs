//! `outrigger ui`: a page on loopback that reads the fleet with the CLI's credentials, and changes nothing.

mod api;
mod pages;

use std::{
    net::{Ipv4Addr, SocketAddr},
    sync::Arc,
};

use anyhow::{Context, Result};
use http::{HeaderValue, Method, StatusCode, header};
use outrigger_telemetry::server::{PLAIN, Request, Response, response, serve};
use serde_json::json;
use tokio::net::TcpListener;

use self::api::Api;
use crate::{Globals, fleet::Fleet, output::note, process::stop_on_signal};

const HEADERS: [(header::HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src data:; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];
const SCRIPT: &str = "text/javascript; charset=utf-8";

/// Serve a live page of the fleet on this machine, until interrupted
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  outrigger ui\n  outrigger ui --port 7470    # to reach it through `ssh -L 7470:localhost:7470`"
)]
pub struct Ui {
    /// On 127.0.0.1; 0 takes any that is free
    #[arg(long, default_value_t = 0)]
    port: u16,
}

impl Ui {
    pub async fn run(self, globals: &Globals) -> Result<()> {
        let (api, stop) = (Arc::new(Api::new(Fleet::open(globals)?)), stop_on_signal()?);
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, self.port)).await;
        let listener = listener
            .with_context(|| format!("cannot listen on port {}; choose another --port", self.port))?;
        // Other users of this machine can reach the port, but do not know the path.
        let (address, root) =
            (listener.local_addr()?, Arc::<str>::from(format!("/{}/", outrigger_wire::request_id())));
        let url = format!("http://{address}{root}");
        globals.output.print(&json!({ "url": url }), &url)?;
        note("Open that in a browser. Whoever has it sees the fleet as you do. Ctrl-C stops it.");
        let answer = move |request| {
            let (api, root) = (api.clone(), root.clone());
            async move {
                let mut response = answer(&api, address, &root, request).await;
                response
                    .headers_mut()
                    .extend(HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
                response
            }
        };
        stop.run_until_cancelled(serve(listener, answer)).await;
        Ok(())
    }
}

async fn answer(api: &Api, address: SocketAddr, root: &str, request: Request) -> Response {
    let (request, _) = request.into_parts();
    let host = request.headers.get(header::HOST).and_then(|host| host.to_str().ok());
    let path =
        request.uri.path().strip_prefix(root).filter(|_| host.is_some_and(|host| is_own(host, address)));
    let Some(path) = path else {
        return response(StatusCode::FORBIDDEN, PLAIN, "open the URL that `outrigger ui` printed\n");
    };
    if request.method != Method::GET {
        return response(StatusCode::METHOD_NOT_ALLOWED, PLAIN, "this page only reads\n");
    }
    let (kind, file) = match path {
        "" => ("text/html; charset=utf-8", include_str!("ui/assets/index.html")),
        "style.css" => ("text/css; charset=utf-8", include_str!("ui/assets/style.css")),
        "main.js" => (SCRIPT, include_str!("ui/assets/main.js")),
        "elements.js" => (SCRIPT, include_str!("ui/assets/elements.js")),
        "views.js" => (SCRIPT, include_str!("ui/assets/views.js")),
        _ => {
            let query =
                form_urlencoded::parse(request.uri.query().unwrap_or("").as_bytes()).into_owned().collect();
            return match api.answer(path, &query).await {
                Some(body) => response(StatusCode::OK, "application/json", body.to_string()),
                None => response(StatusCode::NOT_FOUND, PLAIN, "there is no such page\n"),
            };
        }
    };
    response(StatusCode::OK, kind, file)
}

/// Another site's name can be made to lead here, and its scripts could then read the answers.
fn is_own(host: &str, address: SocketAddr) -> bool {
    let (name, port) = host.rsplit_once(':').unwrap_or((host, "80"));
    matches!(name, "127.0.0.1" | "localhost") && port == address.port().to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_answers_to_its_own_name_only() {
        let is_own = |host| is_own(host, "127.0.0.1:7470".parse().unwrap());
        assert_eq!(["127.0.0.1:7470", "localhost:7470"].map(is_own), [true; 2]);
        assert_eq!(["localhost", "localhost:1", "localhost.example.com:7470", ""].map(is_own), [false; 4]);
    }
}
