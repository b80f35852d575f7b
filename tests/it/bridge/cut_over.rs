use davit_api::marks;

use super::*;

/// The garbage collector runs, and every deletion is in the foreground.
#[test]
fn a_cut_over_loses_nothing_in_either_order() {
    let lab = Lab::new("cutover");
    name_namespace(&lab, &lab.name);
    kudo_package(&lab, &lab.name, "1.0.0", "hello").iter().for_each(|object| put(&lab, object));
    let arguments = json!({"GREETING": "hi", "COUNT": "2"});
    // The form, whether the Instance goes first, and whether Git is applied on the server.
    let cases = [
        ("a", Form::Davit, true, true),
        ("b", Form::Davit, false, false),
        ("c", Form::Kudo, true, false),
        ("d", Form::Kudo, false, true),
    ];
    let manifest = |name: &str, form| match form {
        Form::Davit => instance(&lab, form, name, json!({"operator": lab.name, "arguments": arguments})),
        Form::Kudo => instance(
            &lab,
            form,
            name,
            json!({"operatorVersion": {"name": "cutover-9-1.0.0"}, "parameters": arguments}),
        ),
    };
    let apply = |typed: Value, on_server: bool| {
        let flags = if on_server { &["--server-side", "--field-manager=gitops"][..] } else { &[] };
        lab.kubectl(&[&["apply", "-f", &lab.file("typed.json", &typed.to_string())], flags].concat()).ok();
    };
    let prune = |kind: &str, name: &str| {
        drop(lab.kubectl(&["delete", kind, name, "--cascade=foreground", "--wait=false"]).ok())
    };

    cases.iter().for_each(|(name, form, ..)| put(&lab, &manifest(name, *form)));
    for (name, form, instance_first, on_server) in cases {
        let mut leaving = manifest(name, form);
        says(&lab, form, name, "Ready", "");
        let (before, twin) = (uids(&lab, name), lab.get("instance", name));
        leaving.annotate(marks::MIGRATE, "typed");
        put(&lab, &leaving);
        says(&lab, form, name, "Released", "");

        let typed = |spec: Value| apply(lab.manifest(name, spec), on_server);
        if !instance_first {
            typed(json!({"greeting": "hi", "count": 2}));
        }
        prune(&format!("instances.{}", form.group()), name);
        gone(&lab, &leaving.key());
        typed(json!({"greeting": "hi", "count": 2}));
        assert_eq!(
            (lab.ready(name).uid(), uids(&lab, name), lab.history(name)),
            (twin.uid(), before, vec!["deploy".into()])
        );

        typed(json!({"count": 2}));
        assert!(lab.ready(name)["spec"]["greeting"].is_null());
        assert_eq!(config(&lab, name), "hello 2 false");
    }

    // Both steps arrive while no controller runs.
    let mut hasty = manifest("e", Form::Kudo);
    put(&lab, &hasty);
    says(&lab, Form::Kudo, "e", "Ready", "");
    let before = uids(&lab, "e");
    lab.kill();
    hasty.annotate(marks::MIGRATE, "typed");
    put(&lab, &hasty);
    prune("instances.kudo.dev", "e");
    apply(lab.manifest("e", json!({"greeting": "hi", "count": 5})), false);
    lab.start();
    gone(&lab, &hasty.key());
    lab.ready("e");
    assert_eq!((uids(&lab, "e"), config(&lab, "e")), (before, "hi 5 false".into()));

    // And back, with the typed manifest pruned first or last.
    for (name, typed_first) in [("a", true), ("b", false)] {
        let (before, uid, history) =
            (uids(&lab, name), lab.get("instance", name).uid().to_owned(), lab.history(name));
        lab.kubectl(&["annotate", "cutovers.cutover.davit.dev", name, "davit.dev/migrate=generic"]).ok();
        if typed_first {
            prune("cutovers.cutover.davit.dev", name);
            lab.waiting(name, "it waits for an Instance of its name");
        }
        put(
            &lab,
            &instance(&lab, Form::Davit, name, json!({"operator": lab.name, "arguments": {"COUNT": 2}})),
        );
        says(&lab, Form::Davit, name, "Ready", "");
        if !typed_first {
            prune("cutovers.cutover.davit.dev", name);
        }
        lab.until("instance", name, |twin| twin.uid() != uid && twin.holds("Ready").is_some());
        assert_eq!((uids(&lab, name), lab.history(name)), (before, history));
    }
}
