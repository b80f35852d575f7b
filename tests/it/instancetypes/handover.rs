//! Taking SSP's objects over while it runs, and giving them back.

use super::ssp::{Rules, Ssp, has_marks};
use super::*;

/// A name in v1.7.0 that v0.3.1 lacks, as SSP would itself overwrite one of its own names.
const TAKEN: &str = "n1.medium";

fn managers(lab: &Lab, object: &Value) -> Vec<String> {
    let object = runtime().block_on(lab.client().get_whole(&object.key())).unwrap().unwrap();
    let entries = object.items(&["metadata", "managedFields"]).iter();
    entries.map(|entry| format!("{} {}", entry.text(&["manager"]), entry.text(&["operation"]))).collect()
}

#[test]
fn ssps_objects_are_claimed_in_place_and_handed_back() {
    let Some(plane) = Plane::new("types-ssp") else { return };
    let (lab, old, mut new) = (&plane.lab, plane.bundle("v0.3.1"), plane.bundle("v1.7.0"));
    plane.define(&["instancetypes", "preferences"]);
    let ssp = Ssp::start(&plane, Rules::V19);
    assert_eq!(ssp.writes_after(1).len(), 63);
    lab.create(&own(TAKEN));
    let raw = || {
        let path = format!("/apis/{GROUP}/v1beta1/virtualmachineclusterinstancetypes/{TAKEN}");
        lab.kubectl(&["get", "--raw", &path]).ok()
    };
    let (before, administrators) = (plane.live(), raw());
    assert_eq!(managers(lab, &before["windows.11"]), ["manager Update"]);
    assert_eq!(before["windows.11"]["spec"]["firmware"]["preferredUseEfi"], true);
    new.remove(TAKEN).unwrap();
    let (claimed, left): (Vec<&str>, Vec<&str>) =
        before.keys().map(String::as_str).partition(|name| new.contains_key(*name));
    assert_eq!((claimed.len(), left.len()), (45, 18 + 1));

    // To be applied is to have no obsolete field, and no mark of SSP's.
    plane.start();
    let after = plane.holds(&new, &left);
    for name in &claimed {
        assert_eq!(after[*name].uid(), before[*name].uid());
        assert!(managers(lab, &after[*name]).iter().all(|manager| manager.starts_with("davit ")), "{name}");
    }
    assert!(left.iter().all(|name| after[*name] == before[*name]));
    let skipped = plane.operator("Ready", "")["status"]["skipped"].clone();
    assert_eq!(skipped.items(&[]).len(), 1);
    assert_has(&skipped.to_string(), TAKEN);

    // Neither side writes again, even when the controller starts anew and has seen to a deletion.
    let writes = plane.writes();
    assert!(writes.len() <= 73 + 2 * 45, "one write to create and two to claim, but {writes:#?}");
    lab.kill();
    plane.start();
    lab.kubectl(&["delete", "virtualmachineclusterinstancetype", "rt1.small"]).ok();
    let after = plane.holds(&new, &left);
    assert_eq!(ssp.writes_after(5), [""; 0]);
    assert!(matches!(&plane.writes()[writes.len()..], [only] if only.contains("rt1.small")));

    // SSP's gate goes off, and it deletes only what is still its own.
    drop(ssp);
    assert_eq!(Ssp::start(&plane, Rules::GateOff).writes_after(1).len(), 18);
    assert!(plane.holds(&new, &[TAKEN]).iter().all(|(name, object)| after[name] == *object));

    // SSP is stopped, so the marks can only have come from Davit.
    lab.davit(&["release", "--operator", NAME, "--wait"]).ok();
    let mut remaining = [&claimed[..], &[TAKEN]].concat();
    remaining.sort();
    let released = plane.holds(&Objects::new(), &remaining);
    for object in claimed.iter().map(|name| &released[*name]) {
        assert!(has_marks(object, "labels") && has_marks(object, "annotations"), "{object:#}");
        assert!(!object["metadata"].to_string().contains("davit"), "{object:#}");
        assert_eq!(
            (object.uid(), managers(lab, object)),
            (before[object.name()].uid(), vec!["manager Update".into()])
        );
    }
    Ssp::start(&plane, Rules::V19).writes_after(1);
    let resumed = plane.live();
    assert!(old.iter().all(|(name, manifest)| resumed[name]["spec"] == manifest["spec"]));

    lab.kubectl(&["annotate", "operators.davit.dev", NAME, "davit.dev/release-"]).ok();
    plane.holds(&new, &left);

    // v0.18 heeds no label. Davit says so, and leaves those objects alone from then on.
    let (writes, ssp) = (plane.writes(), Ssp::start(&plane, Rules::V18));
    assert_eq!(ssp.writes_after(1).len(), 45);
    let stalled = plane.operator("Stalled", "SSP");
    let message = stalled.holds("Stalled").unwrap().text(&["message"]);
    assert!(claimed.iter().any(|name| message.contains(name)), "{message}");
    assert_eq!(ssp.writes_after(5), [""; 0]);
    assert_eq!(plane.writes(), writes);

    drop(ssp);
    lab.kubectl(&["annotate", "operators.davit.dev", NAME, "davit.dev/adopt=1"]).ok();
    let again = plane.holds(&new, &left);
    assert!(claimed.iter().all(|name| again[*name].uid() == before[*name].uid()));
    assert_eq!(raw(), administrators);
}
