//! `davit test`: what to run, and how it went.

mod stage;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use clap::ValueEnum;
use console::style;
use davit_api::GroupKind;
use davit_harness::{Case, Config, Outcome, Runner};
use davit_package::{Package, Suite};
use futures::StreamExt;

use self::stage::Stage;
use super::serve::interruption;
use crate::cli::{Cluster, Report, Source, Test};
use crate::output;

/// The TestSuite, with the flags over it.
fn configure(cluster: &Cluster, command: &Test) -> Result<Config> {
    let file = command
        .config
        .clone()
        .or_else(|| Config::FILES.iter().map(PathBuf::from).find(|path| path.is_file()));
    let mut config =
        file.as_deref().map(Config::read).transpose().map_err(anyhow::Error::msg)?.unwrap_or_default();
    for key in config.unused.iter().filter(|(_, value)| **value != false).map(|(key, _)| key) {
        let advice = if key.to_lowercase().contains("kind") {
            "; make the cluster with kind, and give --context"
        } else {
            ""
        };
        output::warning(format_args!("{key} in the TestSuite has no effect{advice}"));
    }
    if !command.dirs.is_empty() {
        config.test_dirs = command.dirs.clone();
    } else if config.test_dirs.is_empty() {
        config.test_dirs = vec![".".into()];
    }
    if !command.manifest_dirs.is_empty() {
        config.manifest_dirs = command.manifest_dirs.clone();
    }
    config.crd_dir = command.crd_dir.clone().or(config.crd_dir);
    config.artifacts_dir = command.artifacts_dir.clone().or(config.artifacts_dir);
    config.namespace = cluster.namespace.clone().or(config.namespace).filter(|name| !name.is_empty());
    (config.timeout, config.parallel) =
        (command.timeout.or(config.timeout), command.parallel.or(config.parallel));
    let is_given = cluster.context.is_some() || cluster.kubeconfig.is_some();
    // KUDO's tests run on the current cluster unless they ask for their own.
    let wants_own = config.start_control_plane
        || config.unused.get("startKIND").is_some_and(|it| *it == true)
        || !cluster.as_kudo;
    config.start_control_plane = command.start_control_plane || !is_given && wants_own;
    config.start_kudo |= command.start_kudo;
    config.skip_delete |= command.skip_delete;
    config.skip_cluster_delete |= command.skip_cluster_delete;
    Ok(config)
}

/// The package or suite that a folder is or has, and the folder of the cases.
fn layout(dir: &Path) -> Result<(Option<PathBuf>, PathBuf)> {
    let is_package = |dir: &PathBuf| {
        ["operator.yaml", "operator.yml", Suite::FILE].iter().any(|file| dir.join(file).is_file())
    };
    let Some(package) = [dir.to_owned(), dir.join("operator")].into_iter().find(is_package) else {
        return Ok((None, dir.into()));
    };
    let beside = package.ends_with("operator").then(|| package.with_file_name("tests"));
    let tests = [package.join("tests")].into_iter().chain(beside).find(|tests| tests.is_dir());
    let tests = tests.ok_or_else(|| {
        anyhow!(
            "{} has no tests; a case is a folder such as tests/deploy, with 00-install.yaml in it",
            package.display()
        )
    })?;
    Ok((Some(package), tests))
}

async fn gather(cluster: &Cluster, command: &Test, dirs: &[PathBuf]) -> Result<(Vec<Package>, Vec<Case>)> {
    let (mut packages, mut cases) = (Vec::new(), Vec::new());
    for dir in dirs {
        let (package, tests) = layout(dir)?;
        cases.extend(Case::all(&tests).map_err(anyhow::Error::msg)?);
        let Some(package) = package else { continue };
        let source = Source { package, ..Source::default() };
        match source.suite(cluster)? {
            Some(members) => packages
                .extend(super::suite::complete(members, source.finder(cluster), &command.bundles).await?),
            None => packages.push(source.open(source.finder(cluster), &command.bundles).await?),
        }
    }
    for (case, stray) in cases.iter().flat_map(|case| case.strays.iter().map(move |stray| (case, stray))) {
        output::warning(format_args!(
            "{} is not run; name it as in 00-install.yaml",
            case.folder.join(stray).display()
        ));
    }
    cases.retain(Case::has_steps);
    if let Some(name) = command.test.as_ref().filter(|name| cases.iter().all(|case| case.name != **name)) {
        bail!(
            "there is no case {name}{}",
            davit_package::nearest(name, cases.iter().map(|case| &*case.name))
        );
    } else if cases.is_empty() {
        bail!(
            "there is no test case; give a package with tests, or a folder whose folders have files such as 00-install.yaml"
        );
    }
    cases.retain(|case| command.test.as_ref().is_none_or(|name| case.name == *name));
    Ok((packages, cases))
}

pub async fn run(cluster: &Cluster, command: Test) -> Result<()> {
    if command.start_kind || command.kind_config.is_some() || command.kind_context.is_some() {
        bail!(
            "Davit starts no kind cluster; run `kind create cluster`, and give --context kind-kind --start-kudo"
        );
    }
    let config = configure(cluster, &command)?;
    let named = config.report_format.as_deref().filter(|name| !name.is_empty() && command.report.is_none());
    let named = named.map(|name| {
        Report::from_str(name, true).map_err(|_| anyhow!("reportFormat must be XML or JSON, not {name}"))
    });
    let format = command.report.or(named.transpose()?);
    let (packages, cases) = gather(cluster, &command, &config.test_dirs).await?;
    let mut stop = std::pin::pin!(interruption()?);
    let stage = tokio::select! {
        stage = Stage::set(cluster, &config) => stage?,
        () = &mut stop => bail!("interrupted"),
    };
    let work = async {
        let outcomes = tokio::select! {
            outcomes = perform(&stage, &config, &packages, &cases) => outcomes?,
            () = &mut stop => bail!("interrupted"),
        };
        format.into_iter().try_for_each(|format| report(format, &config, &outcomes))?;
        let failed = outcomes.iter().filter(|it| it.failure.is_some()).count();
        output::result(format_args!("{} passed, {failed} failed", outcomes.len() - failed));
        if let Some(kubeconfig) = stage.sandbox().filter(|_| config.skip_delete || config.skip_cluster_delete)
        {
            output::note(format_args!(
                "The sandbox stays until Ctrl-C:\n  export KUBECONFIG={}",
                super::serve::quoted(kubeconfig)
            ));
            stop.await;
        }
        if failed > 0 { Err(anyhow!("{failed} of {} cases failed", outcomes.len())) } else { Ok(()) }
    };
    stage.hold(work).await
}

async fn perform(
    stage: &Stage,
    config: &Config,
    packages: &[Package],
    cases: &[Case],
) -> Result<Vec<Outcome>> {
    let (client, timeout) =
        (&stage.client, Duration::from_secs(config.timeout.filter(|it| *it > 0).unwrap_or(30)));
    // A sandbox goes as a whole, but cases that share a namespace must not see each other's objects.
    let tidy = !config.skip_delete && (stage.sandbox().is_none() || config.namespace.is_some());
    let runner = Runner {
        client: client.clone(),
        shell: stage.shell.clone(),
        timeout,
        namespace: config.namespace.clone(),
        tidy,
    };
    for folder in config.crd_dir.iter().chain(&config.manifest_dirs) {
        runner.prepare(folder).await.map_err(anyhow::Error::msg)?;
    }
    let mut installed = Vec::new();
    let outcomes = async {
        for package in packages {
            client.require_davit().await?;
            installed.extend(davit_admin::install(client, package).await?.created);
        }
        let mut background = Vec::new();
        for command in &config.commands {
            background.extend(runner.command(command).await.map_err(anyhow::Error::msg)?);
        }
        let at_once = if config.namespace.is_some() { 1 } else { config.parallel.unwrap_or(8).max(1) };
        let running = futures::stream::iter(cases).map(|case| runner.run(case)).buffer_unordered(at_once);
        let mut outcomes: Vec<_> = running.inspect(show).collect().await;
        outcomes.sort_by_cached_key(|it| (it.suite.clone(), it.name.clone()));
        anyhow::Ok(outcomes)
    };
    let outcomes = outcomes.await;
    let removes = stage.sandbox().is_none() && !config.skip_delete;
    if let Some(package) = packages.iter().find(|package| removes && package.may_adopt()) {
        output::warning(format_args!(
            "what was installed stays, as {} may have adopted objects",
            package.name
        ));
    } else if removes {
        uninstall(stage, &installed, timeout)
            .await
            .unwrap_or_else(|error| output::warning(format_args!("cleaning up: {error}")));
    }
    outcomes
}

/// A version is immutable, so one that stayed would stop the test of its next edit.
async fn uninstall(stage: &Stage, installed: &[davit_api::ObjectKey], patience: Duration) -> Result<()> {
    for key in installed.iter().rev() {
        let Some(live) = stage.client.get(key).await? else { continue };
        let (name, version) =
            (live["spec"]["operator"].as_str().unwrap_or(&key.name), live["spec"]["version"].as_str());
        let is_last = installed.contains(&GroupKind::operator().named("", name));
        davit_admin::uninstall_operator(&stage.client, name, version.filter(|_| !is_last)).await?;
        davit_admin::await_gone(&stage.client, std::slice::from_ref(key), patience).await?;
    }
    Ok(davit_admin::await_gone(&stage.client, installed, patience).await?)
}

fn show(Outcome { suite, name, time, failure, log }: &Outcome) {
    let word = if failure.is_some() { style("FAIL").red() } else { style("PASS").green() };
    output::write(&format!(
        "{} {} ({:.1}s)\n",
        word.bold(),
        output::one_line(format_args!("{suite}/{name}")),
        time.as_secs_f64()
    ));
    for line in failure.iter().flat_map(|failure| log.lines().chain(failure.lines())) {
        output::result(format_args!("    {line}"));
    }
}

fn report(format: Report, config: &Config, outcomes: &[Outcome]) -> Result<()> {
    let (ending, bytes) = match format {
        Report::Xml => ("xml", davit_harness::junit(outcomes)?),
        Report::Json => ("json", format!("{:#}\n", davit_harness::json(outcomes)).into()),
    };
    let name = format!("{}.{ending}", config.report_name.as_deref().unwrap_or("kuttl-report"));
    let path = config.artifacts_dir.clone().unwrap_or_default().join(name);
    davit_repository::save(&path, &bytes, true)?;
    output::note(format_args!("The report is in {}", path.display()));
    Ok(())
}
