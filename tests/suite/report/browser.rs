//! Drives Chromium and Firefox alike, over WebDriver BiDi, with real key presses and clicks.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::sync::{Mutex, PoisonError};

use serde_json::{Value, json};
use tungstenite::WebSocket;

use crate::support::{Desk, PATIENCE};

/// Runs a browser until the tests end, however they end, and then removes its folder.
const SUPERVISOR: &str =
    r#""$@" 2>&1 & exec >/dev/null; read -r _; trap "" TERM; kill 0; wait; rm -rf -- "$0""#;

const CHROMIUM_FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
    --disable-background-networking --disable-component-update --disable-breakpad --no-proxy-server \
    '--host-resolver-rules=MAP * ~NOTFOUND'";

/// Under remote control, Firefox also turns off its updates and its other services.
const FIREFOX_PREFERENCES: &str = r#"
    user_pref("network.dns.disabled", true);
    user_pref("network.proxy.type", 0);
    user_pref("network.captive-portal-service.enabled", false);
    user_pref("network.connectivity-service.enabled", false);
    user_pref("services.settings.server", "data:,#remote-settings-dummy/v1");
    user_pref("app.normandy.enabled", false);
    user_pref("datareporting.healthreport.uploadEnabled", false);
    user_pref("datareporting.policy.dataSubmissionEnabled", false);
    user_pref("datareporting.usage.uploadEnabled", false);
    user_pref("toolkit.telemetry.enabled", false);
    user_pref("dom.push.connection.enabled", false);
    user_pref("dom.ipc.processPrelaunch.enabled", false);"#;

/// What a test's script may call. `press` is quicker than real keys, for the tests that need many.
const HELPERS: &str = "
    const all = (selector) => [...document.querySelectorAll(selector)];
    const one = (selector) => document.querySelector(selector);
    const texts = (selector) => all(selector).map((node) => node.textContent);
    const box = (selector) => one(selector).getBoundingClientRect();
    const press = (key) => dispatchEvent(new KeyboardEvent('keydown', { key, repeat: true }));";

/// WebDriver's codes for the keys that type nothing.
const KEY_CODES: [(&str, &str); 10] = [
    ("Tab", "\u{e004}"),
    ("Enter", "\u{e006}"),
    ("Escape", "\u{e00c}"),
    ("Space", " "),
    ("PageUp", "\u{e00e}"),
    ("PageDown", "\u{e00f}"),
    ("End", "\u{e010}"),
    ("Home", "\u{e011}"),
    ("Up", "\u{e013}"),
    ("Down", "\u{e015}"),
];

/// Starting a browser takes longer than any test, so the tests take turns with one of each.
static BROWSERS: [Mutex<Option<Browser>>; 2] = [const { Mutex::new(None) }; 2];

pub struct Browser {
    name: &'static str,
    socket: WebSocket<TcpStream>,
    last_request: u64,
    tab: Value,
    _supervisor: Child,
}

/// Runs a test on the desk's `out.html` in each browser, in a window of 1400 by 900.
pub fn browse(desk: &Desk, test: impl Fn(&mut Browser)) {
    for (browser, start) in BROWSERS.iter().zip([Browser::chromium, Browser::firefox]) {
        let mut browser = browser.lock().unwrap_or_else(PoisonError::into_inner);
        let browser = browser.get_or_insert_with(start);
        println!("in {}", browser.name);
        browser.resize(1400, 900, 1);
        browser.open(url::Url::from_file_path(desk.path("out.html")).unwrap().as_str());
        test(browser);
    }
}

impl Browser {
    pub fn resize(&mut self, width: u32, height: u32, zoom: u32) {
        let (width, height) = (width / zoom, height / zoom);
        let viewport = json!({ "width": width, "height": height });
        self.ask_tab(
            "browsingContext.setViewport",
            json!({ "viewport": viewport, "devicePixelRatio": zoom }),
        );
        self.wait_for(&format!("innerWidth === {width} && innerHeight === {height}"));
        // Media queries are told of a new size before the next frame.
        self.run("await new Promise(requestAnimationFrame)");
    }

    /// Loads the report afresh, at an address that ends in `hash`.
    pub fn reopen(&mut self, hash: &str) {
        let address = self.text("location.href.split('#')[0]");
        self.open(&format!("{address}{hash}"));
    }

    /// Runs the body of a function, and gives what that returns.
    #[track_caller]
    pub fn run(&mut self, body: &str) -> Value {
        let expression = format!(
            "(async () => {{ {HELPERS} {body} }})().then((value) => JSON.stringify(value ?? null))"
        );
        let target = json!({ "context": self.tab });
        let answer = self.ask(
            "script.evaluate",
            json!({ "expression": expression, "target": target, "awaitPromise": true }),
        );
        let value = answer["result"]["value"].as_str();
        serde_json::from_str(
            value.unwrap_or_else(|| panic!("{body}: {}", answer["exceptionDetails"]["text"])),
        )
        .unwrap()
    }

    /// An expression's value as a string. A list's items are joined by `|`.
    #[track_caller]
    pub fn text(&mut self, expression: &str) -> String {
        self.run(&format!("return [{expression}].flat(2).join('|')")).as_str().unwrap().into()
    }

    #[track_caller]
    pub fn check(&mut self, condition: &str) {
        assert_eq!(self.text(&format!("!!({condition})")), "true", "{condition}");
    }

    #[track_caller]
    pub fn shows(&mut self, selector: &str, expected: &str) {
        let shown = self.text(&format!("texts({})", json!(selector)));
        assert!(shown.contains(expected), "no {expected:?} in {selector}: {shown}");
    }

    #[track_caller]
    pub fn wait_for(&mut self, condition: &str) {
        self.run(&format!(
            "for (const start = Date.now(); !({condition}); await new Promise(requestAnimationFrame))
               if (Date.now() - start > {}) throw Error('gave up waiting')",
            PATIENCE.as_millis() / 2
        ));
    }

    /// Presses the keys that a word names, as in `Enter`, or else types the word.
    pub fn keys(&mut self, words: &str) {
        let code = |word| KEY_CODES.iter().find(|key| key.0 == word).map_or(word, |key| key.1);
        let actions = words.split(' ').flat_map(|word| code(word).chars()).flat_map(|key| {
            ["keyDown", "keyUp"].map(|action| json!({ "type": action, "value": key }))
        });
        self.perform("key", actions.collect());
    }

    /// Clicks the first element that a selector matches and that has this text in it.
    #[track_caller]
    pub fn click(&mut self, selector: &str, text: &str) {
        let place = self.run(&format!(
            "const node = all({}).find((node) => node.textContent.includes({}));
             node.scrollIntoView({{ block: 'nearest' }});
             const {{ x, y, width, height }} = node.getClientRects()[0];
             return [x + width / 2, y + height / 2].map(Math.round)",
            json!(selector),
            json!(text)
        ));
        let actions = json!([
            { "type": "pointerMove", "x": place[0], "y": place[1] },
            { "type": "pointerDown", "button": 0 },
            { "type": "pointerUp", "button": 0 },
        ]);
        self.perform("pointer", actions);
    }

    /// Goes back or forward, as the browser's buttons do.
    #[track_caller]
    pub fn traverse(&mut self, entries: i32) {
        self.run(&format!(
            "await new Promise((done) => {{ addEventListener('popstate', done); history.go({entries}) }})"
        ));
    }

    fn chromium() -> Self {
        let mut flags = shlex::split(CHROMIUM_FLAGS).unwrap();
        // Chromium does not start as root with its sandbox on.
        flags.extend(rustix::process::geteuid().is_root().then(|| "--no-sandbox".into()));
        let capabilities = json!({ "goog:chromeOptions": { "args": flags } });
        Self::start("chromedriver", "--port=0", "started successfully on port ", capabilities)
    }

    fn firefox() -> Self {
        let flags = "--headless --no-remote --profile . --remote-debugging-port 0";
        Self::start("firefox-esr", flags, "listening on ws://127.0.0.1:", json!({}))
    }

    /// The program prints `announcement` and then the port that it chose.
    fn start(name: &'static str, flags: &str, announcement: &str, capabilities: Value) -> Self {
        let folder = tempfile::tempdir().unwrap().keep();
        std::fs::write(folder.join("user.js"), FIREFOX_PREFERENCES).unwrap();
        let mut supervisor = Command::new("sh")
            .args(["-c", SUPERVISOR])
            .arg(&folder)
            .arg(name)
            .args(flags.split(' '))
            .current_dir(&folder)
            .envs(
                ["HOME", "TMPDIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"]
                    .map(|variable| (variable, &folder)),
            )
            .envs([("MOZ_REMOTE_SETTINGS_DEVTOOLS", "1"), ("MOZ_CRASHREPORTER_DISABLE", "1")])
            .process_group(0)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines =
            BufReader::new(supervisor.stdout.take().unwrap()).lines().map_while(Result::ok);
        let port = lines.find_map(|line| {
            println!("{line}");
            line.split_once(announcement)?.1.trim_end_matches('.').parse::<u16>().ok()
        });
        let port = port.unwrap_or_else(|| panic!("{name} did not start; scripts/test installs it"));
        std::thread::spawn(|| lines.count());
        let socket = connect(port);
        let mut browser =
            Self { name, socket, last_request: 0, tab: Value::Null, _supervisor: supervisor };
        browser.ask("session.new", json!({ "capabilities": { "alwaysMatch": capabilities } }));
        browser.tab =
            browser.ask("browsingContext.create", json!({ "type": "tab" }))["context"].take();
        browser.ask(
            "session.subscribe",
            json!({ "events": ["log.entryAdded"], "contexts": [browser.tab] }),
        );
        browser
    }

    fn open(&mut self, address: &str) {
        for url in ["about:blank", address] {
            self.ask_tab("browsingContext.navigate", json!({ "url": url, "wait": "complete" }));
        }
        self.wait_for("one('#code > *')");
    }

    fn perform(&mut self, device: &str, actions: Value) {
        self.ask_tab(
            "input.performActions",
            json!({ "actions": [{ "type": device, "id": device, "actions": actions }] }),
        );
    }

    fn ask_tab(&mut self, method: &str, mut parameters: Value) -> Value {
        parameters["context"] = self.tab.clone();
        self.ask(method, parameters)
    }

    /// An error in the page's script fails the test.
    fn ask(&mut self, method: &str, parameters: Value) -> Value {
        self.last_request += 1;
        let request = json!({ "id": self.last_request, "method": method, "params": parameters });
        self.socket.send(request.to_string().into()).unwrap();
        loop {
            let mut message: Value =
                serde_json::from_slice(&self.socket.read().unwrap().into_data()).unwrap();
            assert_ne!(message["params"]["level"], "error", "{}", message["params"]);
            if message["id"] == self.last_request {
                assert_eq!(message["type"], "success", "{request}: {message}");
                return message["result"].take();
            }
        }
    }
}

fn connect(port: u16) -> WebSocket<TcpStream> {
    let stream = TcpStream::connect(("127.0.0.1", port)).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.set_nodelay(true).unwrap();
    tungstenite::client(format!("ws://127.0.0.1:{port}/session"), stream).unwrap().0
}
