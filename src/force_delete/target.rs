//! What an operator should know before deleting an instance by force.

use std::{fmt, sync::Arc};

use super::leftovers;
use crate::{
    cluster::{Api, Error},
    model::{Change, Diagnostic, InstanceId, Object, Row, redact::Secrets},
    plan::LiveInstance,
    profile::Profile,
    scan::Scanner,
};

/// The instance or one of its bindings, as it was shown to the operator.
#[derive(Clone)]
pub struct Deletable {
    pub api: Api,
    pub id: InstanceId,
    pub live: Object,
}

#[derive(Clone)]
pub struct DeletionTarget<'a> {
    pub profile: &'a Profile,
    /// The instance's row, or a stand-in for it.
    pub row: Arc<Row>,
    pub is_in_portal: bool,
    /// The instance; or a binding, if its instance is gone.
    pub instance: Deletable,
    pub bindings: Vec<Deletable>,
    /// What force would leave running.
    pub at_stake: Vec<String>,
    pub secrets: Secrets,
}

impl fmt::Display for Deletable {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id.kind.name, self.id.name)
    }
}

impl Deletable {
    /// `None` only on the API server's own word that it is gone.
    pub async fn current(&self) -> Result<Option<Object>, Diagnostic> {
        match self.api.get(&self.id).await {
            Ok(live) if live.uid == self.live.uid => Ok(Some(live)),
            Ok(_) => Err(self.replaced()),
            Err(Error::NotFound) => Ok(None),
            Err(error) => Err(error.diagnostic()),
        }
    }

    pub fn replaced(&self) -> Diagnostic {
        Diagnostic::new(format!("{self} has been replaced by a new object of the same name, which was left alone"))
            .hint("check that the new one is meant to go, and run force-delete again")
    }
}

impl<'a> DeletionTarget<'a> {
    /// `id` is the row's own, or that of a binding which has outlived the row's instance.
    pub(super) async fn read(
        scanner: &'a Scanner,
        row: Arc<Row>,
        is_in_portal: bool,
        id: InstanceId,
    ) -> Result<Self, Error> {
        let (api, profile) = (scanner.api(&id).await?, scanner.planner.profile(&row));
        let live = api.get(&id).await?;
        let mut bindings = Vec::new();
        if id == row.id {
            let own = scanner.bindings(&api, &id.namespace).await?.into_iter().filter(|it| it.instance == id);
            bindings.extend(own.map(|binding| Deletable { api: binding.api, id: binding.id, live: binding.live }));
        }
        // They are read only so that a message which repeats one can be masked.
        let mut with_secrets = LiveInstance { row: row.clone(), live: live.clone(), secrets: Vec::new() };
        let _ = scanner.read_secrets(&api, &mut with_secrets).await;
        let secrets = scanner.planner.secrets(&with_secrets, &Change::default());

        let instance = Deletable { api, id, live };
        let at_stake = leftovers::existing(&instance, profile.platform().left_running(&instance.live)).await;
        Ok(Self { profile, row, is_in_portal, instance, bindings, at_stake, secrets })
    }

    /// The same target as it is now; or as it was, if it has gone by itself.
    pub async fn read_again(&self, scanner: &'a Scanner) -> Result<Self, Diagnostic> {
        match Self::read(scanner, self.row.clone(), self.is_in_portal, self.instance.id.clone()).await {
            Ok(newer) => self.covers(&newer).map(|()| newer),
            Err(Error::NotFound) => Ok(self.clone()),
            Err(error) => Err(error.diagnostic()),
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = &Deletable> {
        [&self.instance].into_iter().chain(&self.bindings)
    }

    pub fn is_orphaned_binding(&self) -> bool {
        self.instance.id != self.row.id
    }

    pub fn is_live(&self) -> bool {
        self.instance.live.deleted_at.is_none()
    }

    /// Asks the server whether it would allow each deletion, so that a refusal costs nothing.
    /// False if it could not be asked.
    pub async fn dry_run(&self) -> Result<bool, Diagnostic> {
        let mut is_validated = true;
        for part in self.parts().filter(|part| part.live.deleted_at.is_none()) {
            let Some(dry_run) = part.api.dry_run() else {
                is_validated = false;
                continue;
            };
            match dry_run.delete(&part.id, &part.live.uid).await {
                Ok(()) | Err(Error::NotFound) => {}
                Err(error) if error.is_dry_run_unsupported() => is_validated = false,
                Err(Error::Conflict) => return Err(part.replaced()),
                Err(error) => return Err(self.refusal(part, &error)),
            }
        }
        Ok(is_validated)
    }

    /// Fails unless `newer` holds nothing beyond what this one showed.
    fn covers(&self, newer: &Self) -> Result<(), Diagnostic> {
        if newer.instance.live.uid != self.instance.live.uid {
            return Err(self.instance.replaced());
        }
        match newer.bindings.iter().find(|new| !self.bindings.iter().any(|known| known.live.uid == new.live.uid)) {
            Some(new) => {
                Err(Diagnostic::new(format!("{new} has been created in the meantime, so nothing was deleted"))
                    .hint("something is using the instance; check that, and run force-delete again"))
            }
            None => Ok(()),
        }
    }

    pub(super) fn refusal(&self, part: &Deletable, error: &Error) -> Diagnostic {
        let diagnostic = error.redacted(&self.secrets).about(format_args!("cannot delete {part}"));
        if let Some(webhook) = failing_webhook(&diagnostic.message) {
            let hint = format!(
                "the API server cannot call the webhook {webhook}, and so allows no such request. Get it running \
                 again. If it is gone for good, remove it from its configuration, which is among:\n\
                 kubectl get mutatingwebhookconfigurations,validatingwebhookconfigurations -o yaml"
            );
            return diagnostic.hint(hint);
        }
        if !matches!(error, Error::Rejected(_)) {
            return diagnostic;
        }
        let protection = ["spec", "parameters", "security", "deletionProtection"];
        diagnostic.hint(match part.live.at(&protection).is_some_and(|is_on| is_on == true) {
            true => format!(
                "force-delete never works around that; lift the protection with:\n\
                 kubectl patch {} {} -n {} --type merge -p \
                 '{{\"spec\":{{\"parameters\":{{\"security\":{{\"deletionProtection\":false}}}}}}}}'",
                part.api.resource_name(),
                part.id.name,
                part.id.namespace,
            ),
            false => "force-delete never works around that; lift what the message names, and run it again".into(),
        })
    }
}

/// The webhook that the API server says it could not call.
fn failing_webhook(message: &str) -> Option<&str> {
    let (_, rest) = message.split_once("failed calling webhook \"")?;
    rest.split('"').next()
}
