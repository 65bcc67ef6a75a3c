//! What an operator should know before deleting an instance by force.

use std::fmt;

use crate::{
    cluster::{Api, Error, ListPage, ListScope},
    model::{Diagnostic, InstanceId, Kind, Object, redact::Secrets},
    profile::Profile,
};

/// The instance or one of its bindings, as it was shown to the operator.
pub struct Part {
    pub api: Api,
    pub id: InstanceId,
    pub live: Object,
}

pub struct DeletionTarget<'a> {
    pub profile: &'a Profile,
    pub instance: Part,
    pub bindings: Vec<Part>,
    pub secrets: Secrets,
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.id.kind.name, self.id.name)
    }
}

impl Part {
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
    pub async fn compile(profile: &'a Profile, api: Api, id: InstanceId) -> Result<Self, Error> {
        let live = api.get(&id).await?;
        let mut bindings = Vec::new();
        if let Some(binding) = profile.platform().teardown().bindings {
            let api = api.cluster.api(&Kind::new(&id.kind.api_version, binding.kind)).await?;
            let mut listed = Vec::new();
            let decode = |page: ListPage| listed.extend(page.items.into_iter().map(|item| item.decode()));
            api.list(ListScope::namespace(&id.namespace), |_| true, decode).await?;
            for live in listed {
                let live = live?;
                if live.text(binding.instance_name) == Some(&id.name) {
                    bindings.push(Part { api: api.clone(), id: api.id(&id.namespace, live.name()), live });
                }
            }
        }
        Ok(Self { profile, secrets: profile.secrets_in(&live), instance: Part { api, id, live }, bindings })
    }

    /// Asks the server whether it would allow each deletion, so that a refusal costs nothing.
    pub async fn dry_run(&self) -> Result<(), Diagnostic> {
        for part in [&self.instance].into_iter().chain(&self.bindings).filter(|part| part.live.deleted_at.is_none()) {
            let Some(dry_run) = part.api.dry_run() else { continue };
            match dry_run.delete(&part.id, &part.live.uid).await {
                Ok(()) | Err(Error::NotFound) => {}
                Err(Error::Conflict) => return Err(part.replaced()),
                Err(error) => return Err(self.refusal(part, &error)),
            }
        }
        Ok(())
    }

    /// Fails unless `newer` holds nothing beyond what this one showed.
    pub fn covers(&self, newer: &Self) -> Result<(), Diagnostic> {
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

    pub(super) fn refusal(&self, part: &Part, error: &Error) -> Diagnostic {
        let diagnostic = error.redacted(&self.secrets).about(format_args!("cannot delete {part}"));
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
