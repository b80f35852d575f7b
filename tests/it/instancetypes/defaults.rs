//! The bundle is there with no `davit install`, and has a toggle.

use super::*;

#[test]
fn a_fresh_cluster_gets_the_bundle_and_its_toggle() {
    let Some(plane) = Plane::new("types-fresh") else { return };
    let (lab, bundle) = (&plane.lab, plane.bundle("v1.7.0"));
    assert_eq!(bundle.len(), 119);
    plane.start();
    plane.define(&["instancetypes"]);
    plane.started();
    assert_eq!(lab.find("Operator", NAME), None, "one CRD is still missing");
    plane.define(&["preferences"]);
    let first = plane.holds(&bundle, &[]);

    // A renamed copy has all of Davit's marks.
    let mut copy = own("u1.mine");
    for section in ["labels", "annotations"] {
        copy["metadata"][section] = first["u1.small"]["metadata"][section].clone();
    }
    let copy = lab.create(&copy);
    let toggle = |argument| lab.davit(&["update", "--operator", NAME, "-p", argument, "--wait"]).ok();
    toggle("deployInstancetypes=false");
    assert_eq!(plane.live(), by_name([copy]));
    toggle("deployInstancetypes=true");
    let mut before = plane.holds(&bundle, &["u1.mine"]);

    // A CRD that vanishes takes its own objects along, and no others.
    let (crd, writes) = (format!("virtualmachineclusterpreferences.{GROUP}"), plane.writes().len());
    lab.kubectl(&["delete", "crd", &crd]).ok();
    lab.until("Operator", NAME, |operator| {
        operator
            .condition("Ready")
            .is_some_and(|c| c["status"] == "False" && c.text(&["message"]).contains(&crd))
    });
    before.retain(|_, object| object["kind"] == "VirtualMachineClusterInstancetype");
    assert_eq!(plane.live(), before);
    plane.define(&["preferences"]);
    let after = plane.holds(&bundle, &["u1.mine"]);
    assert!(before.iter().all(|(name, object)| after[name] == *object));
    assert!(!plane.writes()[writes..].iter().any(|write| write.starts_with("delete")));
}

#[test]
fn a_controller_says_what_it_lacks_and_refuses_a_bad_folder() {
    // It gets no further than this, as there is no cluster.
    let said = |flags: &str| Tree::new().davit_alone(format!("controller {flags}").trim()).stderr;
    let lacks = "common-instancetypes is not installed by default, as this build lacks its bundle";
    assert_eq!(said("").matches(lacks).count(), usize::from(!is_embedded()));
    assert!(!said("--no-default-packages").contains(lacks) && !said("--operator mysql").contains(lacks));
    assert_has(&said("--bundle-from ."), "the bundle instancetypes from .: it has no objects");
}
