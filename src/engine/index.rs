//! Finds a wheel on the package index that the user has configured for pip.

use std::io::Read;
use std::path::PathBuf;
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use ureq::tls::{RootCerts, TlsConfig};
use url::Url;

use super::specs::Wheel;

const PATIENCE: Duration = Duration::from_secs(180);

pub fn open_wheel(wheel: &Wheel) -> Result<impl Read + use<>> {
    let index = configured_index().unwrap_or_else(|| "https://pypi.org/simple".into());
    let page = Url::parse(&format!("{}/{}/", index.trim_end_matches('/'), wheel.project))
        .context("the package index in pip's settings is not a URL")?;
    let mut listing = String::new();
    get(&page)?.read_to_string(&mut listing)?;

    let links = regex::Regex::new(r#"href\s*=\s*["']([^"']+)["']"#)?;
    let links = links
        .captures_iter(&listing)
        .filter_map(|link| page.join(&link[1].replace("&amp;", "&")).ok());
    let link = links.into_iter().find(|link| link.path().rsplit('/').next() == Some(wheel.file));
    get(&link.with_context(|| format!("{} does not list {}", shown(&page), wheel.file))?)
}

fn get(url: &Url) -> Result<impl Read + use<>> {
    let agent = ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .timeout_connect(Some(PATIENCE))
        .timeout_recv_response(Some(PATIENCE))
        .build()
        .new_agent();
    let address = url.as_str().split('#').next().unwrap_or_default();
    let response = agent.get(address).header("Accept", "text/html, */*").call();
    Ok(response.with_context(|| format!("cannot fetch {}", shown(url)))?.into_body().into_reader())
}

/// Without its password or its query, either of which may be a secret.
fn shown(url: &Url) -> String {
    format!("{}{}", url.origin().ascii_serialization(), url.path())
}

/// In pip's order: the environment, then its config files.
fn configured_index() -> Option<String> {
    let variable = |name| env::var(name).ok().filter(|value| !value.is_empty());
    let base = etcetera::choose_base_strategy().ok();
    let files = [
        variable("PIP_CONFIG_FILE").map(PathBuf::from),
        variable("VIRTUAL_ENV").map(|folder| PathBuf::from(folder).join("pip.conf")),
        base.as_ref().map(|base| base.config_dir().join("pip/pip.conf")),
        base.as_ref().map(|base| base.home_dir().join(".pip/pip.conf")),
        Some("/etc/pip.conf".into()),
    ];
    let in_file = |file: PathBuf| {
        fs::read_to_string(file).ok()?.lines().rev().find_map(|line| {
            let (key, value) = line.split_once(['=', ':'])?;
            matches!(key.trim(), "index-url" | "index_url").then(|| value.trim().to_owned())
        })
    };
    variable("PIP_INDEX_URL").or_else(|| files.into_iter().flatten().find_map(in_file))
}
