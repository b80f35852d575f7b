use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use davit_api::catalog::Files;
use davit_api::schedule::{Timing, time_of};
use davit_api::{GroupKind, ObjectKey};
use davit_package::Package;

use super::*;

fn at(text: &str) -> Timestamp {
    format!("{text}Z").parse().unwrap()
}

fn calendar(schedule: &str, zone: &str) -> Result<Calendar, String> {
    Calendar::new(&Timing { schedule: schedule.into(), time_zone: zone.into(), suspend: false })
}

#[test]
fn clock_changes_neither_skip_nor_double_a_time() {
    // Berlin's clocks go from 02:00 to 03:00 at 01:00 UTC on 28 March, and back on 31 October.
    let table = [
        ("30 2 * * *", "Europe/Berlin", "03-27T00:00", "03-27T01:30 03-28T01:00 03-29T00:30"),
        ("30 2 * * *", "Europe/Berlin", "03-28T00:59:59", "03-28T01:00 03-29T00:30"),
        ("30 2 * * *", "Europe/Berlin", "10-30T12:00", "10-31T00:30 11-01T01:30"),
        ("30 2 * * *", "Europe/Berlin", "10-31T01:10", "11-01T01:30"),
        ("0,30 2,3 * * *", "Europe/Berlin", "03-28T00:00", "03-28T01:00 03-28T01:30 03-29T00:00"),
        ("0 */2 * * *", "Europe/Berlin", "03-27T22:00", "03-27T23:00 03-28T01:00 03-28T02:00"),
        ("0 */2 * * *", "Europe/Berlin", "10-30T23:00", "10-31T00:00 10-31T03:00"),
        ("*/15 * * * *", "Europe/Berlin", "03-28T00:30", "03-28T00:45 03-28T01:00 03-28T01:15"),
        ("*/15 * * * *", "Europe/Berlin", "10-31T00:30", "10-31T00:45 10-31T01:00 10-31T01:15"),
        ("*/30 2 * * *", "Europe/Berlin", "10-31T00:00", "10-31T00:30 10-31T01:00 10-31T01:30 11-01T01:00"),
        ("30 * * * *", "Europe/Berlin", "03-28T00:00", "03-28T00:30 03-28T01:30 03-28T02:30"),
        ("@hourly", "Europe/Berlin", "10-30T23:30", "10-31T00:00 10-31T01:00 10-31T02:00"),
        ("@daily", "America/Santiago", "09-04T12:00", "09-05T04:00 09-06T03:00"),
        ("0 9 * jan,MAR MON-tue", "Asia/Kolkata", "01-26T12:00", "03-01T03:30 03-02T03:30 03-08T03:30"),
        ("0 0 * * SAT-SUN", "UTC", "01-01T00:00", "01-02T00:00 01-03T00:00 01-09T00:00"),
        ("0 0 13 * FRI", "UTC", "01-01T00:00", "01-08T00:00 01-13T00:00 01-15T00:00"),
        ("5/30 0 L * ?", "UTC", "02-01T00:00", "02-28T00:05 02-28T00:35 03-31T00:05"),
    ];
    for (line, zone, from, expected) in table {
        let (calendar, mut time) = (calendar(line, zone).unwrap(), at(&format!("2027-{from}")));
        for next in expected.split(' ') {
            time = calendar.next(time).unwrap();
            assert_eq!(time, at(&format!("2027-{next}")), "{line} in {zone} from {from}");
        }
    }
    let minutely = calendar("* * * * *", "UTC").unwrap();
    assert_eq!(
        minutely.latest(at("1999-01-01T00:00"), at("2027-01-01T10:10:10")),
        Some(at("2027-01-01T10:10"))
    );
    assert_eq!(
        calendar("0 0 29 2 *", "UTC").unwrap().next(at("2027-01-01T00:00")),
        Some(at("2028-02-29T00:00"))
    );
}

/// A cluster with the operators `db` and `cache`, an instance `x` of `db`, and the schedule `s`.
struct Cluster {
    objects: BTreeMap<ObjectKey, Value>,
    /// What a cache still shows in their place.
    stale: Option<BTreeMap<ObjectKey, Value>>,
    packages: BTreeMap<String, Arc<Package>>,
    operators: Vec<String>,
    now: Timestamp,
    writes: usize,
    /// The time of each operation that was ever made.
    fired: Vec<Timestamp>,
}

fn key() -> ObjectKey {
    GroupKind::schedule().named("n", "s")
}

impl Cluster {
    fn new(now: Timestamp, more: Value) -> Self {
        let (objects, stale, packages, operators, writes, fired) = Default::default();
        let mut cluster = Self { objects, stale, packages, operators, now, writes, fired };
        cluster.install("db", "backup");
        cluster.install("cache", "flush");
        cluster.instance("db", "x");
        let mut spec = json!({"instance": "x", "operation": "backup", "schedule": "@hourly"});
        json_patch::merge(&mut spec, &more);
        let metadata = json!({"name": "s", "namespace": "n", "creationTimestamp": now});
        cluster.store(
            json!({"apiVersion": "davit.dev/v1", "kind": "PlanSchedule", "metadata": metadata, "spec": spec}),
        );
        cluster
    }

    fn install(&mut self, name: &str, operation: &str) {
        let plan = json!({"phases": [{"name": "p", "steps": [{"name": "s", "tasks": ["t"]}]}]});
        let operator = json!({
            "apiVersion": "davit.dev/v1", "name": name, "operatorVersion": "1.0.0",
            "tasks": [{"name": "t", "kind": "Dummy", "spec": {"done": true}}],
            "plans": {"deploy": plan, operation: plan},
            "operations": {operation: {"parameters": [{"name": "level", "type": "integer"}]}},
        });
        let package = Package::load(Files::from([("operator.yaml".into(), operator.to_string())])).unwrap();
        for (api, operation) in [(&package.api, None), (&package.operations[operation].api, Some(operation))]
        {
            self.store(json!({
                "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
                "metadata": {
                    "name": api.crd_name(),
                    "labels": {marks::MANAGED: "true", marks::OPERATOR: name, marks::OPERATION: operation},
                    "annotations": {marks::OWNER: Owner::operator(name).mark()},
                },
                "spec": {"group": api.group, "names": {"kind": api.kind}},
                "status": {"conditions": [{"type": "Established", "status": "True"}]},
            }));
        }
        self.store(package.operator_object());
        self.store(package.version_object().unwrap());
        self.packages.insert(name.into(), Arc::new(package));
    }

    fn instance(&mut self, operator: &str, name: &str) {
        let api = &self.packages[operator].api;
        let (metadata, spec) =
            (json!({"name": name, "namespace": "n"}), json!({"davit": {"version": "1.0.0"}}));
        self.store(
            json!({"apiVersion": api.api_version(), "kind": api.kind, "metadata": metadata, "spec": spec}),
        );
    }

    fn store(&mut self, mut object: Value) {
        self.writes += 1;
        let old = self.objects.remove(&object.key()).unwrap_or_default();
        object.set(&["metadata", "resourceVersion"], self.writes.to_string());
        object.set_default(&["metadata", "uid"], self.writes.to_string());
        object.set(&["metadata", "generation"], old.generation() + i64::from(old["spec"] != object["spec"]));
        self.objects.insert(object.key(), object);
    }

    fn patch(&mut self, key: &ObjectKey, patch: &Value) {
        let mut object = self.objects[key].clone();
        json_patch::merge(&mut object, patch);
        self.store(object);
    }

    fn operations(&self) -> Vec<&Value> {
        self.objects.values().filter(|object| object["kind"] == "DbBackup").collect()
    }

    /// Puts the oldest operation that has not ended in this state.
    fn advance(&mut self, state: &str) {
        let open = self.operations().into_iter().find(|o| !davit_api::operation::state_of(o).has_ended());
        if let Some(key) = open.map(Object::key) {
            self.patch(&key, &json!({"status": {"state": state}}));
        }
    }

    fn observe(&self, world: &mut World, need: Need) {
        let view = |fresh: bool| self.stale.as_ref().filter(|_| !fresh).unwrap_or(&self.objects);
        match need {
            Need::Objects(keys) => {
                keys.iter().for_each(|k| world.put(k, view(false).get(k).cloned().map(Arc::new)))
            }
            Need::Direct(key) => {
                world.put(&key, self.objects.get(&key).cloned().map(Arc::new));
                world.direct.insert(key);
            }
            Need::List(query) => {
                let found =
                    view(query.fresh).values().filter(|o| query.matches(o)).cloned().map(Arc::new).collect();
                world.put_list(query, found);
            }
            Need::Package(object) => {
                let package = self.packages[object.text(&["spec", "operator"])].clone();
                world.packages.insert(object.uid().into(), Ok(package));
            }
            other => panic!("a schedule has no need of {other:?}"),
        }
    }

    /// Whether its guard held.
    fn perform(&mut self, action: &Action) -> bool {
        let live = self.objects.get(&action.key).map(Object::resource_version);
        match &action.verb {
            Verb::Create(object) if live.is_none() => {
                self.fired.push(time_of("s", object).unwrap());
                self.store(object.clone());
            }
            Verb::ReplaceStatus(object) if live == Some(object.resource_version()) => {
                self.store(object.clone())
            }
            Verb::Patch(patch) if live == Some(patch.resource_version()) => self.patch(&action.key, patch),
            Verb::Delete { resource_version, .. } if live == Some(resource_version) => {
                self.writes += 1;
                self.objects.remove(&action.key);
            }
            _ => return false,
        }
        true
    }

    /// One pass, which crashes after `writes` writes.
    fn pass(&mut self, mut writes: usize) -> Option<Rest> {
        let mut world = World { now: self.now, operators: self.operators.clone(), ..World::default() };
        for _ in 0..200 {
            match crate::decide(&world, &Owner::schedule(key())) {
                Err(need) => self.observe(&mut world, need),
                Ok(Decision::Rest(rest)) => return Some(rest),
                Ok(Decision::Write(actions)) => {
                    for action in &actions {
                        writes = writes.checked_sub(1)?;
                        let done = self.perform(action);
                        self.observe(&mut world, Need::Direct(action.key.clone()));
                        if !done {
                            break;
                        }
                    }
                }
            }
        }
        panic!("the schedule never rests: {:#}", self.objects[&key()]);
    }

    /// Settles at this time of 1 January, and checks that it then stays quiet.
    fn at(&mut self, time: &str) -> Rest {
        self.now = at(&format!("2027-01-01T{time}"));
        self.pass(usize::MAX);
        self.pass(0).expect("it writes again")
    }

    fn times(&self) -> String {
        self.fired.iter().map(|time| time.strftime("%H:%M").to_string()).collect::<Vec<_>>().join(" ")
    }

    fn condition(&self) -> (&str, &str) {
        let ready = self.objects[&key()].condition("Ready").unwrap();
        (ready.text(&["reason"]), ready.text(&["message"]))
    }

    /// New UIDs and generations, and no status.
    fn restore(&mut self) {
        let mut schedule = self.objects.remove(&key()).unwrap();
        schedule.unset(&["status"]);
        schedule.unset(&["metadata", "uid"]);
        schedule.set(&["metadata", "creationTimestamp"], self.now.to_string());
        self.store(schedule);
    }
}

fn hourly(more: Value) -> Cluster {
    let mut cluster = Cluster::new(at("2027-01-01T00:30"), more);
    cluster.at("00:30");
    cluster
}

#[test]
fn an_operation_is_made_at_its_time_and_not_before() {
    let mut cluster = hourly(json!({"operation": "DbBackup", "arguments": {"level": 3}}));
    assert_eq!(cluster.at("00:59:59.9").until, Some(at("2027-01-01T01:00")));
    assert_eq!(cluster.times(), "");
    assert_eq!(cluster.at("01:00").until, Some(at("2027-01-01T02:00")));
    let made = cluster.operations()[0];
    assert_eq!((made.name(), &made["spec"]), ("s-20270101-0100", &json!({"instance": "x", "level": 3})));
    cluster.advance("Succeeded");
    cluster.at("01:05");
    let (one, two) = (Some(at("2027-01-01T01:00")), Some(at("2027-01-01T02:00")));
    let last_operation = Some("s-20270101-0100".into());
    let expected = ScheduleStatus { next_time: two, last_time: one, last_success_time: one, last_operation };
    assert_eq!(ScheduleStatus::read(&cluster.objects[&key()]), expected);
}

#[test]
fn missed_times_run_once_or_not_at_all() {
    for (missed, back, expected) in
        [("RunOnce", "05:30", "05:00"), ("Skip", "05:30", ""), ("Skip", "05:00:40", "05:00")]
    {
        let mut cluster = hourly(json!({"missed": missed}));
        assert_eq!(cluster.at(back).until, Some(at("2027-01-01T06:00")));
        assert_eq!(cluster.times(), expected, "{missed}");
    }
    let mut unseen = Cluster::new(at("2027-01-01T00:30"), json!({}));
    unseen.at("01:30");
    assert_eq!(unseen.times(), "01:00");
}

#[test]
fn overlap_skips_queues_one_or_replaces() {
    for (overlap, expected, cancelled) in
        [("Skip", "01:00", 0), ("Queue", "01:00 02:00", 0), ("Replace", "01:00 02:00 03:00 04:00", 3)]
    {
        let mut cluster = hourly(json!({"overlap": overlap, "historyLimit": 0}));
        for time in ["01:00", "02:00", "03:00", "04:00"] {
            cluster.at(time);
            cluster.advance("Running");
        }
        assert_eq!(cluster.operations().len(), cluster.fired.len(), "only ended ones are trimmed");
        assert_eq!(cluster.operations().into_iter().filter(|o| is_cancelled(o)).count(), cancelled);
        cluster.advance("Succeeded");
        cluster.at("04:30");
        assert_eq!(cluster.times(), expected, "{overlap}");
    }
}

#[test]
fn no_edit_fires_for_the_past() {
    let edits = [
        (json!({"suspend": true}), json!({"suspend": false})),
        (json!({"schedule": "0 0 30 2 *"}), json!({"schedule": "@hourly"})),
        (json!({"schedule": "@daily"}), json!({"schedule": "0 * * * *"})),
        (json!({"schedule": "0 5 * * *", "timeZone": "America/Lima"}), json!({"timeZone": "Europe/Berlin"})),
    ];
    for (first, second) in edits {
        let mut cluster = hourly(json!({}));
        for (edit, time) in [(&first, "00:40"), (&second, "05:30")] {
            cluster.patch(&key(), &json!({"spec": edit}));
            cluster.at(time);
        }
        assert_eq!((cluster.times().as_str(), cluster.condition().0), ("", "Scheduled"), "{second}");
    }
}

#[test]
fn a_time_fires_once_even_if_its_operation_is_gone() {
    let upsets: [fn(&mut Cluster); 3] = [
        Cluster::restore,
        |cluster| cluster.patch(&key(), &json!({"metadata": {"annotations": null}})),
        |cluster| drop(cluster.at("00:45")),
    ];
    for upset in upsets {
        let mut cluster = hourly(json!({"historyLimit": 0}));
        cluster.at("01:00");
        cluster.advance("Failed");
        cluster.at("01:01");
        assert!(cluster.operations().is_empty());
        upset(&mut cluster);
        cluster.at("01:02");
        cluster.at("02:00");
        assert_eq!(cluster.times(), "01:00 02:00");
    }
}

#[test]
fn trimming_spares_the_latest_success_and_what_users_made() {
    let mut cluster = hourly(json!({"historyLimit": 2}));
    for (hour, state) in ["Succeeded", "Succeeded", "Failed", "Cancelled", "Failed"].iter().enumerate() {
        cluster.at(&format!("0{}:00", hour + 1));
        cluster.advance(state);
        if hour == 0 {
            let (mut copy, mut namesake) = (cluster.operations()[0].clone(), cluster.operations()[0].clone());
            copy.set(&["metadata", "name"], "mine");
            namesake["metadata"] = json!({"name": "s-20260101-0000", "namespace": "n"});
            [copy, namesake].into_iter().for_each(|object| cluster.store(object));
        }
    }
    cluster.at("05:30");
    let names: Vec<_> = cluster.operations().into_iter().map(Object::name).collect();
    assert_eq!(names, ["mine", "s-20260101-0000", "s-20270101-0200", "s-20270101-0400", "s-20270101-0500"]);
    assert!(cluster.condition().1.ends_with("the latest, s-20270101-0500, failed"));
}

#[test]
fn what_is_wrong_is_named() {
    for (spec, reason, words) in [
        (json!({"instance": "y"}), "InstanceMissing", "no instance y in the namespace n"),
        (json!({"operator": "cache"}), "InstanceMissing", "no instance x of cache"),
        (json!({"operation": "bakup"}), "OperationMissing", "bakup"),
        (json!({"arguments": {"level": "high"}}), "InvalidArguments", "level"),
        (json!({"arguments": {"instance": "y"}}), "InvalidArguments", "instance"),
        (json!({"schedule": "0 0 30 2 *"}), "InvalidSchedule", "\"0 0 30 2 *\" names a day that never comes"),
        (json!({"schedule": "0 0 0 * * *"}), "InvalidSchedule", "\"0 0 0 * * *\" is not a cron line"),
        (json!({"timeZone": "Mars/Olympus"}), "InvalidSchedule", "no time zone \"Mars/Olympus\""),
    ] {
        let mut cluster = hourly(spec);
        let before = cluster.writes;
        cluster.at("09:00");
        assert_eq!((cluster.condition().0, cluster.writes), (reason, before));
        assert!(cluster.condition().1.contains(words), "{:?}", cluster.condition());
    }
}

#[test]
fn the_instance_is_found_among_operators_and_scopes() {
    let mut cluster = hourly(json!({}));
    cluster.instance("cache", "x");
    cluster.at("00:31");
    assert_eq!(cluster.condition().0, "Scheduled");
    cluster.install("store", "backup");
    cluster.instance("store", "x");
    cluster.at("00:32");
    assert_eq!(cluster.condition().1, "db and store each have an instance x; choose one with spec.operator");

    let mut cluster = hourly(json!({}));
    cluster.patch(&GroupKind::crd().named("", "dbs.db.davit.dev"), &json!({"spec": {"scope": "Cluster"}}));
    let instance = GroupKind::new("db.davit.dev", "Db").named("n", "x");
    cluster.patch(&instance, &json!({"metadata": {"namespace": null}}));
    cluster.at("01:00");
    assert_eq!(cluster.condition().1, "Db/x is cluster-scoped, so its schedules belong in davit-system");
}

#[test]
fn another_operators_schedule_is_left_alone() {
    for spec in
        [json!({}), json!({"operator": "db"}), json!({"instance": "y"}), json!({"operation": "flush"})]
    {
        let mut cluster = Cluster::new(at("2027-01-01T00:30"), spec.clone());
        let before = cluster.writes;
        cluster.operators = vec!["cache".into()];
        cluster.at("01:00");
        assert_eq!(cluster.writes, before, "{spec}");
        cluster.operators = vec!["db".into()];
        cluster.at("01:00");
        assert!(cluster.writes > before, "{spec}");
    }
}

struct Dice(u64);

impl Dice {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }
}

/// Days around a clock change, with crashes, restores, stale caches and a clock that is set back. What must
/// fire is worked out by reading the wall clock minute by minute.
#[test]
fn every_time_fires_exactly_once_whatever_happens() {
    let zones = [
        "Europe/Berlin",
        "America/New_York",
        "Australia/Lord_Howe",
        "America/Santiago",
        "Pacific/Chatham",
        "Antarctica/Troll",
    ];
    let minute = SignedDuration::from_mins(1);
    for seed in 0..60 {
        let mut dice = Dice(seed);
        let name = zones[dice.below(zones.len())];
        let zone = calendar::zone(name).unwrap();
        let change = zone.following(at("2026-01-01T00:00")).nth(dice.below(8)).unwrap().timestamp();
        let rhythmic = dice.below(4) == 0;
        let (hour, past) = ((23 + dice.below(5) as i8) % 24, dice.below(4) as i8 * 15);
        let line = if rhythmic { "*/15 * * * *".into() } else { format!("{past} {hour} * * *") };
        let reach = minute * if rhythmic { 150 } else { 2000 };
        let (start, end) = (change - reach, change + reach);

        let (mut expected, mut highest) = (Vec::new(), zone.to_datetime(start));
        for time in std::iter::successors(Some(start + minute), |t| Some(*t + minute).filter(|t| *t <= end)) {
            let wall = zone.to_datetime(time);
            let due = wall.date().at(hour, past, 0, 0);
            if if rhythmic { wall.minute() % 15 == 0 } else { highest < due && due <= wall } {
                expected.push(time);
            }
            highest = highest.max(wall);
        }

        let mut cluster = Cluster::new(start, json!({"schedule": line, "timeZone": name, "historyLimit": 0}));
        let mut views = vec![cluster.objects.clone()];
        while let Some(next) = cluster.pass(usize::MAX).unwrap().until.filter(|next| *next <= end) {
            cluster.now = next + SignedDuration::from_millis(dice.below(5000) as i64);
            let woken = cluster.now;
            for _ in 0..dice.below(6) {
                match dice.below(5) {
                    0 => cluster.restore(),
                    1 => cluster.advance("Failed"),
                    2 => cluster.now = woken - minute * dice.below(3000) as i32,
                    3 => cluster.stale = Some(views[dice.below(views.len())].clone()),
                    _ => {}
                }
                cluster.pass(dice.below(4));
                (cluster.now, cluster.stale) = (woken, None);
                views.push(cluster.objects.clone());
            }
            cluster.pass(usize::MAX);
            cluster.advance(["Succeeded", "Failed"][dice.below(2)]);
        }
        assert_eq!(cluster.fired, expected, "seed {seed}: {line} in {name}");
        assert!(expected.iter().collect::<BTreeSet<_>>().len() >= 2 && cluster.operations().len() <= 1);
    }
}
