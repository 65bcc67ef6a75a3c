//! Runs a kubeconfig's exec plugin. What it prints is never shown, since that holds the credential.

use std::process::Stdio;

use jiff::Timestamp;
use kube::config::{ExecConfig, ExecInteractiveMode};
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::json;
use tokio::process::Command;

use super::login::Issued;
use crate::{model::Diagnostic, tls::Identity};

const V1: &str = "client.authentication.k8s.io/v1";
const V1_BETA: &str = "client.authentication.k8s.io/v1beta1";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredential {
    api_version: String,
    status: ExecCredentialStatus,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ExecCredentialStatus {
    token: Option<String>,
    client_certificate_data: Option<String>,
    client_key_data: Option<String>,
    expiration_timestamp: Option<Timestamp>,
}

pub(super) async fn run(plugin: &ExecConfig, has_terminal: bool) -> Result<Issued, Diagnostic> {
    let failed = |what: &str| Diagnostic::new(format!("its exec plugin {what}"));
    let Some(api_version @ (V1 | V1_BETA)) = plugin.api_version.as_deref() else {
        return Err(failed("has no apiVersion that kubectl takes").hint(format!("write apiVersion: {V1_BETA}")));
    };
    let program = plugin.command.as_deref().ok_or_else(|| failed("has no command"))?;
    let is_interactive = match plugin.interactive_mode {
        None if api_version == V1 => {
            return Err(failed("has no interactiveMode").hint("write interactiveMode: IfAvailable"));
        }
        Some(ExecInteractiveMode::Always) if !has_terminal => {
            return Err(failed("needs a terminal").hint("if it can do without, write interactiveMode: IfAvailable"));
        }
        Some(ExecInteractiveMode::Never) => false,
        _ => has_terminal,
    };
    let mut info =
        json!({"apiVersion": api_version, "kind": "ExecCredential", "spec": {"interactive": is_interactive}});
    if let Some(cluster) = &plugin.cluster {
        info["spec"]["cluster"] = json!(cluster);
    }
    let variables = plugin.env.iter().flatten().filter_map(|pair| Some((pair.get("name")?, pair.get("value")?)));
    let terminal_if = |is_wanted| if is_wanted { Stdio::inherit() } else { Stdio::null() };
    let started = Command::new(program)
        .args(plugin.args.iter().flatten())
        .envs(variables)
        .env("KUBERNETES_EXEC_INFO", info.to_string())
        .stdin(terminal_if(is_interactive))
        .stderr(terminal_if(is_interactive))
        .stdout(Stdio::piped())
        .kill_on_drop(true)
        .spawn();
    let output = async { started?.wait_with_output().await }.await.map_err(|error| Diagnostic {
        hint: plugin.install_hint.clone(),
        ..failed(&format!("{program} cannot be run: {error}"))
    })?;
    if !output.status.success() {
        return Err(failed(&format!("failed with {}", output.status)));
    }

    let no_credential = || failed("printed no credential");
    let credential: ExecCredential = serde_saphyr::from_slice(&output.stdout).map_err(|_| no_credential())?;
    if credential.api_version != api_version {
        return Err(failed(&format!("answers in another apiVersion than {api_version}, which the kubeconfig names")));
    }
    let ExecCredentialStatus { token, client_certificate_data, client_key_data, expiration_timestamp } =
        credential.status;
    let [token, certificate, key] =
        [token, client_certificate_data, client_key_data].map(|text| text.filter(|text| !text.is_empty()));
    let identity = match (certificate, key) {
        (Some(certificate), Some(key)) => Some(Identity { certificate: certificate.into(), key: key.into() }),
        (None, None) if token.is_some() => None,
        _ => return Err(no_credential()),
    };
    Ok(Issued { token: token.map(SecretString::from), identity, expires_at: expiration_timestamp })
}
