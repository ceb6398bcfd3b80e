//! Headless Chromium, driven by WebDriver. It can resolve no name.

use std::{fs, path::Path, process::Command};

use anyhow::{Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    curl,
    harness::{Process, eventually, ports},
};

pub const TAB: &str = "\u{e004}";
pub const ENTER: &str = "\u{e007}";

pub struct Browser {
    session: String,
    _driver: Process,
    _dir: TempDir,
}

async fn post(url: &str, body: Value) -> Result<Value> {
    let text = curl("--data-binary @-").arg(url).input(body.to_string()).run().await?;
    let value = serde_json::from_str::<Value>(&text)?["value"].take();
    ensure!(value.get("error").is_none(), "{value}");
    Ok(value)
}

impl Browser {
    pub async fn open(url: &str) -> Self {
        let (dir, port, mut command) =
            (TempDir::new().unwrap(), ports::for_hub(), Command::new("chromedriver"));
        command.arg(format!("--port={port}")).env("TMPDIR", dir.path());
        let driver = Process::start(command, dir.path().join("log"));
        let flags = [
            "--headless=new",
            // Its sandbox refuses to run as root.
            "--no-sandbox",
            "--disable-dev-shm-usage",
            "--no-proxy-server",
            "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
            "--window-size=1200,900",
        ];
        let wanted = json!({"capabilities": {"alwaysMatch": {"goog:chromeOptions": {"args": flags}}}});
        let sessions = format!("http://127.0.0.1:{port}/session");
        let made = eventually("Chromium", async || post(&sessions, wanted.clone()).await).await;
        let session = format!("{sessions}/{}", made["sessionId"].as_str().unwrap());
        let browser = Self { session, _driver: driver, _dir: dir };
        browser.command("url", json!({"url": url})).await;
        browser
    }

    async fn command(&self, path: &str, body: Value) -> Value {
        post(&format!("{}/{path}", self.session), body).await.unwrap()
    }

    pub async fn eval(&self, expression: &str) -> Value {
        self.command("execute/sync", json!({"script": format!("return {expression}"), "args": []})).await
    }

    pub async fn shows(&self, phrases: &[&str]) {
        eventually(&format!("the page to show {phrases:?}"), async || {
            let text = self.eval(r"document.body.innerText.replace(/\s+/g, ' ')").await;
            ensure!(phrases.iter().all(|phrase| text.as_str().unwrap().contains(phrase)), "{text}");
            Ok(())
        })
        .await
    }

    pub async fn table_builder(&self, keys: &str) {
        let strokes =
            keys.chars().flat_map(|key| ["keyDown", "keyUp"].map(|it| json!({"type": it, "value": key})));
        let keyboard = json!({"type": "key", "id": "keyboard", "actions": Vec::from_iter(strokes)});
        self.command("actions", json!({"actions": [keyboard]})).await;
    }

    /// By keyboard alone.
    pub async fn follow(&self, link: &str) {
        for _ in 0..60 {
            if self.eval("document.activeElement.textContent").await == link {
                return self.table_builder(ENTER).await;
            }
            self.table_builder(TAB).await;
        }
        panic!("Tab never reached {link}");
    }

    /// In light and in dark, which must differ. They go to `target/tmp`.
    pub async fn photograph(&self, name: &str) {
        let mut backgrounds = Vec::new();
        for scheme in ["light", "dark"] {
            let media = json!({"features": [{"name": "prefers-color-scheme", "value": scheme}]});
            self.command("goog/cdp/execute", json!({"cmd": "Emulation.setEmulatedMedia", "params": media}))
                .await;
            let shot = self
                .command("goog/cdp/execute", json!({"cmd": "Page.captureScreenshot", "params": {}}))
                .await;
            let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-{scheme}.png"));
            fs::write(path, BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()).unwrap();
            backgrounds.push(self.eval("getComputedStyle(document.body).backgroundColor").await);
        }
        assert_ne!(backgrounds[0], backgrounds[1]);
    }
}

impl Drop for Browser {
    /// Chromium would outlive a driver that is killed.
    fn drop(&mut self) {
        let _ =
            Command::new("curl").args(["--noproxy", "*", "-m", "20", "-X", "DELETE", &self.session]).output();
    }
}
