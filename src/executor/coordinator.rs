//! The executor's loop. It waits for news, has the ledger take it in within one transaction, and
//! only then acts on what that has decided.

use std::{collections::HashMap, time::Duration};

use tokio::{
    sync::mpsc,
    time::{Instant, sleep_until, timeout_at},
};

use super::{
    Executed, Listener, Message, Monitor, RunContext, RunEvent, ServiceWork, Writer,
    announcer::Announcer,
    ledger::{Effects, Ledger},
    orders,
    writer::{FRESH, Job},
};
use crate::{
    model::{Diagnostic, InstanceId, Outcome, text},
    rollout::Wait,
    store::{Batch, Shared, Store},
};

/// The store is asked for news at least this often.
const POLL: Duration = Duration::from_millis(500);
/// News is gathered for this long after a transaction, so that one serves many instances.
const GATHER: Duration = Duration::from_millis(10);
/// The same, while more than `MANY_WRITES` are under way.
const LONG_GATHER: Duration = Duration::from_millis(100);
const MANY_WRITES: usize = 64;
const MOST_SLOW_STEPS: usize = 5;

pub struct Coordinator<'a, L> {
    context: RunContext<'a>,
    writer: &'a Writer<'a>,
    monitor: &'a Monitor<'a>,
    listener: &'a L,
    inbox: mpsc::UnboundedReceiver<Message>,
    ledger: Ledger<'a>,
    announcer: Announcer<'a, L>,
    /// How many transactions in a row have been too slow for a write to follow.
    slow_steps: usize,
}

impl<'a, L: Listener> Coordinator<'a, L> {
    pub fn new(
        context: RunContext<'a>,
        writer: &'a Writer<'a>,
        monitor: &'a Monitor<'a>,
        listener: &'a L,
        inbox: mpsc::UnboundedReceiver<Message>,
    ) -> Self {
        let (ledger, announcer) = (Ledger::new(context), Announcer::new(context, listener));
        Self { context, writer, monitor, listener, inbox, ledger, announcer, slow_steps: 0 }
    }

    /// An error means that nothing was written.
    pub async fn run(
        mut self,
        store: &mut Store,
        work: Vec<ServiceWork>,
        has_waited: bool,
    ) -> Result<Executed, Diagnostic> {
        let began = Instant::now();
        let opened = store.update(|state, batch| {
            self.ledger.open(state, batch, work, has_waited);
            let effects = self.ledger.step(state, batch, Vec::new());
            self.listener.record(state, batch);
            effects
        });
        let effects = opened.await?;
        let instances = self.ledger.services.iter().map(|service| service.work.forecast.instances()).sum();
        self.listener.emit(RunEvent::Began { instances });
        self.carry_out(store.state(), effects, began);

        let (outcomes, trouble) = match self.run_to_end(store).await {
            Ok(outcomes) => (outcomes, self.context.recheck.closed().cloned()),
            Err(lost_store) => (self.ledger.outcomes(store.state()), Some(lost_store)),
        };
        Ok(Executed { outcomes, is_recorded: self.ledger.is_recorded(), trouble })
    }

    /// An error means that the store was lost.
    async fn run_to_end(&mut self, store: &mut Store) -> Result<HashMap<InstanceId, Outcome>, Diagnostic> {
        loop {
            if self.ledger.is_at_work(store.state()) {
                let messages = self.receive().await;
                self.step(store, messages, &[]).await?;
                continue;
            }
            let allowed = self.ask_about_unverified(store.state()).await;
            if allowed.is_empty() {
                break;
            }
            self.step(store, Vec::new(), &allowed).await?;
        }
        let mut outcomes = store.update(|state, batch| self.ledger.close(state, batch)).await?;
        self.announcer.conclude(&outcomes);
        self.finish_annotations(store.state()).await;
        self.ledger.annotations.note_failures(&mut outcomes);
        Ok(outcomes)
    }

    async fn receive(&mut self) -> Vec<Message> {
        let (synced_at, stop) = (self.context.permit.synced_at.get(), &self.context.permit.stop);
        let mut messages = Vec::new();
        tokio::select! {
            _ = self.inbox.recv_many(&mut messages, usize::MAX) => {}
            () = sleep_until(synced_at + POLL) => {}
            () = stop.cancelled(), if !stop.is_cancelled() => {}
        }
        let writing = self.ledger.services.writing();
        let enough = synced_at + if writing > MANY_WRITES { LONG_GATHER } else { GATHER };
        let mut results = messages.iter().filter(|message| message.is_write_result()).count();
        while !messages.is_empty() && (results < writing || writing == 0) {
            let Ok(Some(message)) = timeout_at(enough, self.inbox.recv()).await else { break };
            results += usize::from(message.is_write_result());
            messages.push(message);
        }
        messages
    }

    /// `allowed` are the places of the services that may go on past an unverified canary.
    async fn step(
        &mut self,
        store: &mut Store,
        mut messages: Vec<Message>,
        allowed: &[usize],
    ) -> Result<(), Diagnostic> {
        let began = Instant::now();
        let stepped = store.update(|state, batch| {
            allowed.iter().for_each(|place| self.ledger.allow_unverified(state, *place));
            let effects = self.ledger.step(state, batch, std::mem::take(&mut messages));
            self.listener.record(state, batch);
            effects
        });
        match stepped.await.and_then(|effects| self.check_speed(began).map(|()| effects)) {
            Ok(effects) => {
                self.carry_out(store.state(), effects, began);
                Ok(())
            }
            Err(why) => {
                self.wind_down(store.state(), messages).await;
                Err(why.about("stopped writing"))
            }
        }
    }

    /// Writes wait for fresh news, so a store that is always slow would hold them up for ever.
    fn check_speed(&mut self, began: Instant) -> Result<(), Diagnostic> {
        let is_holding_up = began.elapsed() > FRESH && self.ledger.services.writing() > 0;
        self.slow_steps = if is_holding_up { self.slow_steps + 1 } else { 0 };
        if self.slow_steps < MOST_SLOW_STEPS {
            return Ok(());
        }
        let took = text::duration(began.elapsed());
        Err(Diagnostic::new(format!(
            "the state store takes {took} for each step, so a hold or a halt could come too late"
        ))
        .hint("check the store's load and the network to it, and run it again to resume"))
    }

    /// `began` is when the transaction did, which is as fresh as its news is.
    fn carry_out(&mut self, state: &Shared, effects: Effects, began: Instant) {
        let other_runs = self.context.other_runs(state);
        let present = self.context.present(&other_runs);
        self.context.permit.revoked.replace(self.ledger.revoked(state));
        self.context.permit.synced_at.set(began);
        self.listener.recorded();

        self.announcer.report(&self.ledger, state, &effects, present);
        for job in effects.writes {
            self.writer.submit(Job::Write(job.into()));
        }
        orders::give(self.monitor, &mut self.ledger.services, state, &effects.touched, present);
        self.ledger.annotations.take_in(self.monitor.take_first_sights(), effects.touched);
        self.update_annotations(state);
    }

    fn update_annotations(&mut self, state: &Shared) {
        for job in self.ledger.annotation_jobs(state) {
            self.writer.submit(Job::Annotate(job.into()));
        }
    }

    /// The places of the services for which the operator says to go on.
    async fn ask_about_unverified(&mut self, state: &Shared) -> Vec<usize> {
        let mut allowed = Vec::new();
        for (place, service) in self.ledger.services.iter_mut().enumerate() {
            if self.context.is_stopped() || std::mem::replace(&mut service.was_asked, true) {
                continue;
            }
            let waits = service.driver.waits().map(|(_, wait)| wait);
            let unverified: Vec<_> = waits.filter(|wait| matches!(wait, Wait::Unverified { .. })).collect();
            let Some(first) = unverified.first() else { continue };
            let reason = first.explain(&service.work.name, service.rollout(state));
            let answer = self.listener.allows_unverified(&service.work.name, &reason, unverified.len());
            if self.context.permit.stop.run_until_cancelled(answer).await == Some(true) {
                allowed.push(place);
            }
        }
        allowed
    }

    /// The store is gone, so nothing more is sent. What is under way is still waited for and reported.
    async fn wind_down(&mut self, state: &Shared, mut messages: Vec<Message>) {
        self.context.permit.stop.cancel();
        while !self.writer.is_idle() || !self.inbox.is_empty() {
            messages.extend(self.inbox.recv().await);
        }
        let (mut state, mut unused) = (state.clone(), Batch::default());
        for message in messages {
            if let Message::Written(id, result) = message {
                self.ledger.take_result(&mut state, &mut unused, &id, *result);
            }
        }
    }

    async fn finish_annotations(&mut self, state: &Shared) {
        self.monitor.stop_all();
        self.update_annotations(state);
        while !self.ledger.annotations.is_idle() {
            if let Some(Message::Annotated(id, result)) = self.inbox.recv().await {
                self.ledger.annotations.finish(id, *result);
                self.update_annotations(state);
            }
        }
    }
}
