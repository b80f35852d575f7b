//! Promise 3: after a crash at any write, work resumes, and no finished step runs again.

use std::collections::HashSet;

use davit_api::run::State;
use davit_api::{Owner, Run};
use davit_cluster::Session;
use davit_engine::{Decision, Verb, decide};

use crate::support::*;

fn application(lab: &Lab, simulate: &str) -> Package {
    lab.package("1.0.0")
        .template("first", &config_map("first", "x"))
        .template("job", &(job("job", simulate) + "  ttlSecondsAfterFinished: 0\n"))
        .template("app", &deployment("app", simulate, "", ""))
        .template("last", &config_map("last", "x"))
        .plan("deploy", &["first", "job", "app", "no-first", "last"])
}

/// Does the controller's work until the instance is ready, but loses all memory after write number `crash`.
/// Returns the number of writes.
async fn deploy_with_a_crash(lab: &Lab, owner: &Owner, crash: usize) -> usize {
    let (mut writes, mut jobs_made) = (0, 0);
    let mut finished = HashSet::new();
    'process: loop {
        let mut session = Session::new(lab.client());
        while let Decision::Write(actions) = session.ask(|world| decide(world, owner)).await.unwrap() {
            for action in actions {
                let step = action.key.name.rsplit('-').next().unwrap().to_owned();
                if matches!(action.verb, Verb::Apply { .. }) {
                    assert!(
                        !finished.contains(&step),
                        "after crash {crash}, the finished step {step} ran again"
                    );
                    jobs_made += usize::from(step == "job");
                }
                if !session.perform(&action).await.unwrap() {
                    break;
                }
                if let Verb::Create(object) | Verb::Replace(object) = &action.verb {
                    let steps = Run::read(object).unwrap().status.phases.remove(0).steps;
                    finished.extend(
                        steps.into_iter().filter(|s| s.progress.state == State::Succeeded).map(|s| s.name),
                    );
                }
                writes += 1;
                if writes == crash {
                    continue 'process;
                }
            }
        }
        if session.world.object(&owner.key).unwrap().unwrap().holds("Ready").is_some() {
            assert_eq!(jobs_made, 1, "after crash {crash}");
            return writes;
        }
        tokio::time::sleep(std::time::Duration::from_millis(50)).await;
    }
}

#[test]
fn a_deploy_survives_a_crash_after_each_of_its_writes() {
    let lab = Lab::new("every-write");
    lab.install(&application(&lab, "ok"));
    lab.condition("OperatorVersion", "every-write-1.0.0", "Ready", "");
    lab.kill();
    for crash in 1.. {
        let name = format!("n{crash}");
        lab.put(&name, json!({}));
        let owner = lab.owner(&name);
        let deploy = async {
            tokio::time::timeout(
                std::time::Duration::from_secs(150),
                deploy_with_a_crash(&lab, &owner, crash),
            )
            .await
        };
        let writes = runtime().block_on(deploy).unwrap();
        assert_eq!(lab.history(&name), ["deploy"]);
        assert!(
            lab.find("ConfigMap", &format!("{name}-first")).is_none()
                && lab.find("ConfigMap", &format!("{name}-last")).is_some()
        );
        if writes < crash {
            assert!(crash > 15, "a deploy of five steps has more writes than {writes}");
            break;
        }
    }
}

#[test]
fn a_killed_controller_resumes_and_runs_no_job_twice() {
    let lab = Lab::new("killed");
    lab.install(&application(&lab, "hold"));
    lab.put("a", json!({}));
    lab.waiting("a", "step main/job");
    lab.kill();
    // The Job finishes unobserved, and its time to live is zero.
    lab.release("a-job");
    lab.until("Job", "a-job", |job| job.holds("Complete").is_some());
    lab.start();
    lab.waiting("a", "step main/app");
    lab.kill();
    lab.start();
    lab.release("a-app");
    lab.ready("a");
    lab.gone("Job", "a-job");

    assert_eq!(lab.history("a"), ["deploy"]);
    for object in ["configmaps/a-first", "jobs/a-job", "deployments/a-app"] {
        let applies =
            lab.writes().into_iter().filter(|write| write.contains(object) && write.contains("force=true"));
        assert_eq!(applies.count(), 1, "{object}");
    }
}
