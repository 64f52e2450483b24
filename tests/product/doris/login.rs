//! Passwords.

use refreshd::doris::TlsSettings;
use refreshd_core::model::DorisErrorKind as Kind;

use super::*;
use crate::support::eventually;

async fn refusal(doris: &Doris) -> String {
    let error = doris.refresh(&orders()).await.unwrap_err();
    assert_eq!(error.kind, Kind::Login, "{error}");
    error.to_string()
}

#[tokio::test]
async fn a_wrong_password_costs_one_attempt_and_a_new_file_is_tried_at_once() {
    let cluster = stand_in(|it| it.password = "first".into()).await;
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("password");
    let doris = Doris::new(DorisSettings {
        password: Password::File(file.clone()),
        ..settings(&cluster, &cluster.addresses())
    });
    assert!(refusal(&doris).await.contains("cannot read"));
    let keep_trying = async || {
        for _ in 0..5 {
            let message = refusal(&doris).await;
            assert!(
                message.contains("Access denied") && !message.contains("hunter2"),
                "{message}"
            );
            doris.check_in().await;
            doris.sync().await.unwrap_err();
            doris
                .list("paimon", [].into(), &Default::default())
                .await
                .unwrap_err();
        }
        assert_eq!(cluster.take_records().failed_logins, 1);
    };
    std::fs::write(&file, "hunter2").unwrap();
    keep_trying().await;
    std::fs::write(&file, "\u{feff}first\r\n").unwrap();
    doris.refresh(&orders()).await.unwrap();

    // Doris changes first, and the file follows.
    cluster.change(|it| it.password = " second ".into());
    cluster.kill_all();
    eventually("connections to close", async || {
        (cluster.connections() == 0).then_some(())
    })
    .await;
    cluster.revive_all().unwrap();
    keep_trying().await;
    std::fs::write(&file, " second \n").unwrap();
    doris.refresh(&orders()).await.unwrap();
}

#[tokio::test]
async fn an_account_may_have_no_password() {
    let cluster = stand_in(|it| it.password.clear()).await;
    let doris = Doris::new(DorisSettings {
        password: Password::None,
        ..settings(&cluster, &cluster.addresses())
    });
    doris.refresh(&orders()).await.unwrap();
}

#[tokio::test]
async fn the_password_goes_in_clear_text_only_when_allowed() {
    let cluster = stand_in(|it| it.ldap = true).await;
    assert!(
        refusal(&client(&cluster, &[0]))
            .await
            .contains("cleartext_password")
    );
    assert_eq!(cluster.records().logins, 0);
    let doris = Doris::new(DorisSettings {
        cleartext_password: true,
        ..settings(&cluster, &cluster.addresses())
    });
    doris.refresh(&orders()).await.unwrap();
}

#[tokio::test]
async fn tls_never_falls_back_to_plain() {
    let cluster = stand_in(|_| {}).await;
    let doris = Doris::new(DorisSettings {
        tls: Some(TlsSettings::default()),
        ..settings(&cluster, &cluster.addresses())
    });
    assert!(refusal(&doris).await.contains("enable_ssl"));
    assert_eq!(cluster.records().logins, 0);
}
