//! From v0.3.1 to v1.7.0 and back.

use super::*;

/// It starts with the CRDs there, and no controller.
pub fn adds_74_drops_18_and_keeps_45(plane: &Plane) {
    let (lab, old, new) = (&plane.lab, plane.bundle("v0.3.1"), plane.bundle("v1.7.0"));
    let earlier = format!("{NAME}/v0.3.1");
    let davit = |from: &str, arguments: &[&str]| lab.davit(&[arguments, &["--bundle-from", from]].concat());
    let upgrade =
        |package: &str| davit(plane.corpus(), &["upgrade", package, "--skip-instance", "--wait"]).ok();

    lab.start_with(&["--no-default-packages", "--bundle-from", plane.corpus()]);
    davit(plane.corpus(), &["install", &earlier, "--wait"]).ok();
    let before = plane.holds(&old, &[]);
    assert_eq!(before.len(), 63);

    let (tree, writes) = (Tree::new(), plane.writes());
    let twice = own("a").to_string();
    tree.write("empty/a.yaml", "---\n").write("twice/a.json", &twice).write("twice/b.json", &twice);
    for (dir, fault) in
        [("empty", "it has no objects"), ("twice", "is at a.json:1 too"), ("absent", "No such file")]
    {
        davit(tree.path(dir).to_str().unwrap(), &["upgrade", NAME, "--skip-instance"]).fails_with(fault);
    }
    assert_eq!((lab.list("OperatorVersion", "").len(), plane.writes()), (1, writes));

    upgrade(NAME);
    let after = plane.holds(&new, &[]);
    let kept =
        |now: &Objects| uids(&before).iter().filter(|(name, uid)| uids(now).get(*name) == Some(uid)).count();
    assert_eq!((after.len() - kept(&after), before.len() - kept(&after), kept(&after)), (74, 18, 45));

    upgrade(&earlier);
    assert_eq!(kept(&plane.holds(&old, &[])), 45);

    let empty = ["upgrade", NAME, "--skip-instance", "--allow-empty-bundle", "--wait"];
    lab.gone("OperatorVersion", &format!("{NAME}-1.7.0"));
    davit(tree.path("empty").to_str().unwrap(), &empty).ok();
    plane.holds(&Objects::new(), &[]);
}
