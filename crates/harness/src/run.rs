//! Runs a case against a cluster.

use std::path::Path;
use std::time::Duration;

use davit_api::{GroupKind, Object, ObjectKey, short_digest};
use davit_cluster::Client;
use davit_engine::{Action, Query};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::case::{Collector, Doomed, Step};
use crate::manifests::{self, Manifest};
use crate::subset::difference;
use crate::{Case, Command, Fault, Outcome, Running, Shell};

const GLANCE: Duration = Duration::from_millis(250);

pub struct Runner {
    pub client: Client,
    pub shell: Shell,
    /// For each step.
    pub timeout: Duration,
    /// Where every case runs. Without it, each gets a new namespace.
    pub namespace: Option<String>,
    /// Whether to delete what a case has made, and wait until that has gone.
    pub tidy: bool,
}

/// One run of a case.
struct Visit<'r> {
    client: &'r Client,
    shell: Shell,
    namespace: String,
    created: Vec<ObjectKey>,
    background: Vec<Running>,
    /// A kind that has gone has no objects, but one that was never there is misspelt.
    were_served: Vec<GroupKind>,
    log: String,
}

/// The last fault, if there is still one when the time is up.
async fn until<T>(limit: Duration, mut attempt: impl AsyncFnMut() -> Result<T, Fault>) -> Result<T, Fault> {
    let started = Instant::now();
    loop {
        match attempt().await {
            Err(_) if started.elapsed() < limit => sleep(GLANCE).await,
            Err(fault) => return Err(format!("after {} s, {fault}", limit.as_secs())),
            done => return done,
        }
    }
}

impl Runner {
    fn visit(&self, namespace: &str) -> Visit<'_> {
        let mut shell = self.shell.clone();
        shell.environment.insert("NAMESPACE".into(), namespace.into());
        let (created, background, were_served, log) = Default::default();
        Visit {
            client: &self.client,
            shell,
            namespace: namespace.into(),
            created,
            background,
            were_served,
            log,
        }
    }

    /// Applies a folder's manifests for all cases, and waits until the CRDs among them are served.
    pub async fn prepare(&self, folder: &Path) -> Result<(), Fault> {
        let mut visit = self.visit(self.namespace.as_deref().unwrap_or("default"));
        for manifest in manifests::read(folder)? {
            visit.apply(&manifest, self.timeout).await?;
            if manifest.object.group_kind() == GroupKind::crd() {
                let kind = davit_engine::operator::kind_of(&manifest.object);
                until(self.timeout, async || visit.home(&kind, "").await).await?;
            }
        }
        Ok(())
    }

    /// Runs commands for all cases. Those in the background last as long as the result does.
    pub async fn command(&self, command: &Command) -> Result<Option<Running>, Fault> {
        let mut visit = self.visit(self.namespace.as_deref().unwrap_or("default"));
        let ran = visit.shell.run(command, Path::new("."), self.timeout, &mut visit.log).await;
        ran.map_err(|fault| format!("{fault}\n{}", visit.log.trim_end()))
    }

    pub async fn run(&self, case: &Case) -> Outcome {
        let (started, seed) =
            (Instant::now(), json!([case.folder, jiff::Timestamp::now(), std::process::id()]));
        let mut visit = self.visit(
            &self.namespace.clone().unwrap_or_else(|| format!("davit-test-{:.8}", short_digest(&seed))),
        );
        visit.log = format!("namespace {}\n", visit.namespace);
        let mut failure = visit.steps(case, self.timeout).await.err();
        visit.background.clear();
        if self.tidy
            && let Err(fault) = visit.tidy(self.timeout.saturating_mul(4)).await
        {
            failure.get_or_insert(format!("cleaning up: {fault}"));
        }
        let suite = case.folder.parent().unwrap_or(&case.folder).display().to_string();
        Outcome { suite, name: case.name.clone(), time: started.elapsed(), failure, log: visit.log }
    }
}

impl Visit<'_> {
    async fn steps(&mut self, case: &Case, timeout: Duration) -> Result<(), Fault> {
        let namespace =
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": self.namespace}});
        // A tenant may not read namespaces, and is given one.
        if let Ok(None) = self.client.get(&namespace.key()).await {
            self.client
                .create(&namespace)
                .await
                .map_err(|error| format!("cannot make {}: {error}", namespace.key()))?;
            self.created.push(namespace.key());
        }
        for step in &case.steps {
            self.log += &format!("step {}\n", step.name);
            for kind in case.steps.iter().flat_map(|step| &step.errors).map(|it| it.object.group_kind()) {
                self.were_served.extend(self.home(&kind, "").await.is_ok().then_some(kind));
            }
            if let Err(fault) = self.step(step, &case.folder, timeout).await {
                self.collect(&step.collectors, &case.folder, timeout).await;
                return Err(format!("step {}: {fault}", step.name));
            }
        }
        Ok(())
    }

    async fn step(&mut self, step: &Step, folder: &Path, limit: Duration) -> Result<(), Fault> {
        for doomed in &step.delete {
            let Doomed { api_version, kind, name, namespace, labels } = doomed;
            let metadata = json!({"name": name, "namespace": namespace, "labels": labels});
            let found =
                self.find(&json!({"apiVersion": api_version, "kind": kind, "metadata": metadata})).await?;
            self.delete(&found.iter().map(Object::key).collect::<Vec<_>>(), limit).await?;
        }
        for command in &step.commands {
            self.background.extend(self.shell.run(command, folder, limit, &mut self.log).await?);
        }
        for manifest in &step.apply {
            self.apply(manifest, limit).await?;
        }
        let (mut log, patience) =
            (String::new(), step.timeout.filter(|it| *it > 0).map_or(limit, Duration::from_secs));
        let check = async || {
            log.clear();
            self.check(step).await?;
            for command in &step.checks {
                self.shell.run(command, folder, limit.max(patience), &mut log).await?;
            }
            Ok(())
        };
        let checked = until(patience, check).await;
        self.log += &log;
        checked
    }

    /// The namespace for an object of this kind that names this one.
    async fn home(&self, kind: &GroupKind, named: &str) -> Result<String, Fault> {
        match self.client.served(kind).await.map_err(|error| error.to_string())? {
            None => Err(format!("the cluster does not serve {kind}")),
            Some(served) if !served.namespaced => Ok(String::new()),
            Some(_) => Ok(if named.is_empty() { &self.namespace } else { named }.into()),
        }
    }

    /// The object of this name, or without one, those that have these labels.
    async fn find(&self, pattern: &Value) -> Result<Vec<Value>, Fault> {
        let kind = pattern.group_kind();
        if self.were_served.contains(&kind) && matches!(self.client.served(&kind).await, Ok(None)) {
            return Ok(Vec::new());
        }
        let namespace = self.home(&kind, pattern.namespace()).await?;
        let found = if pattern.name().is_empty() {
            let labels = pattern["metadata"]["labels"].as_object().into_iter().flatten();
            let labels = labels.map(|(key, value)| (key.clone(), davit_package::text_of(value))).collect();
            self.client.list(&Query { namespace, labels, ..Query::all(kind) }).await
        } else {
            self.client
                .get_as(&kind.named(&namespace, pattern.name()), pattern.group_version().1)
                .await
                .map(Vec::from_iter)
        };
        found.map_err(|error| error.to_string())
    }

    /// An object that exists gets the manifest as a merge patch.
    async fn apply(&mut self, Manifest { place, object }: &Manifest, limit: Duration) -> Result<(), Fault> {
        let (client, mut object) = (self.client, object.clone());
        let written = until(limit, async || {
            object
                .set(&["metadata", "namespace"], self.home(&object.group_kind(), object.namespace()).await?);
            let written = match client.get(&object.key()).await.map_err(|error| error.to_string())? {
                Some(live) => client.perform(&Action::patch(&live, object.clone())).await.map(|_| false),
                None => client.create(&object).await.map(|_| true),
            };
            // A new namespace lacks its ServiceAccount for a moment.
            match written {
                Err(error) if error.code() == Some(409) || error.to_string().contains("serviceaccount") => {
                    Err(error.to_string())
                }
                written => Ok(written.map_err(|error| error.to_string())),
            }
        });
        let is_new = written.await.flatten().map_err(|fault| format!("{place}: {fault}"))?;
        self.log += &format!("{} {}\n", object.key(), if is_new { "created" } else { "updated" });
        self.created.extend(is_new.then(|| object.key()));
        Ok(())
    }

    async fn check(&self, step: &Step) -> Result<(), Fault> {
        let differences = async |pattern: &Value| {
            let mut expected = pattern.clone();
            expected.unset(&["apiVersion"]);
            Ok::<_, Fault>(
                self.find(pattern)
                    .await?
                    .into_iter()
                    .map(move |it| (it.key(), difference(&expected, &it, ""))),
            )
        };
        let mut faults = Vec::new();
        for Manifest { place, object } in &step.asserts {
            let all: Vec<_> = differences(object).await?.collect();
            match all.first() {
                _ if all.iter().any(|(_, difference)| difference.is_none()) => {}
                Some((key, Some(difference))) => faults.push(format!("{place}: {key}: {difference}")),
                _ => faults.push(
                    format!("{place}: there is no {} {}", object.text(&["kind"]), object.name())
                        .trim_end()
                        .into(),
                ),
            }
        }
        for Manifest { place, object } in &step.errors {
            let mut matching = differences(object).await?.filter(|(_, difference)| difference.is_none());
            faults.extend(matching.next().map(|(key, _)| format!("{place}: {key} matches, and should not")));
        }
        if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
    }

    async fn delete(&self, keys: &[ObjectKey], limit: Duration) -> Result<(), Fault> {
        until(limit, async || {
            let mut left = Ok(());
            for key in keys {
                if let Some(live) = self.client.get(key).await.map_err(|error| error.to_string())? {
                    if !live.is_terminating() {
                        self.client
                            .perform(&Action::delete(&live))
                            .await
                            .map_err(|error| format!("{key}: {error}"))?;
                    }
                    left = Err(format!("{key} is still there"));
                }
            }
            left
        })
        .await
    }

    /// The namespace goes last, so that a `cleanup` plan can still run in it.
    async fn tidy(&mut self, limit: Duration) -> Result<(), Fault> {
        for key in self.created.iter().rev() {
            self.delete(std::slice::from_ref(key), limit).await?;
        }
        Ok(())
    }

    /// Logs what may explain a failure.
    async fn collect(&mut self, collectors: &[Collector], folder: &Path, limit: Duration) {
        for Collector { kind, pod, namespace, container, selector, command } in collectors {
            let namespace = if namespace.is_empty() { &self.namespace } else { namespace };
            let mut words = vec!["kubectl", "-n", namespace];
            words.extend(match kind.as_str() {
                "events" => vec!["get", "events"],
                _ if selector.is_empty() => vec!["logs", "--prefix", pod],
                _ => vec!["logs", "--prefix", "-l", selector],
            });
            words.extend(
                (kind != "events")
                    .then_some(if container.is_empty() {
                        vec!["--all-containers"]
                    } else {
                        vec!["-c", container]
                    })
                    .into_iter()
                    .flatten(),
            );
            let line =
                if command.is_empty() { shlex::try_join(words).unwrap_or_default() } else { command.clone() };
            if let Err(fault) = self.shell.run(&Command::plain(line), folder, limit, &mut self.log).await {
                self.log += &format!("{fault}\n");
            }
        }
        let events = Query { namespace: self.namespace.clone(), ..Query::all(GroupKind::new("", "Event")) };
        for event in
            self.client.list(&events).await.unwrap_or_default().iter().filter(|it| it["type"] == "Warning")
        {
            let about = ["kind", "name"].map(|key| event.text(&["involvedObject", key])).join("/");
            self.log += &format!("warning of {about}: {}\n", event.text(&["message"]));
        }
    }
}
