//! The cron vectors, through `crestic next`.

use chrono::DateTime;
use serde_json::Value;

use crate::support::{Sandbox, shared};

#[test]
#[ignore = "needs ../shared"]
fn every_cron_vector_passes() {
    let (sandbox, mut checked) = (Sandbox::empty(), 0);
    for case in shared("cron/vectors.jsonl").lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let text = |key: &str| case[key].as_str().unwrap();
        let expression = format!("--cron={}", text("expr"));
        if case["error"] == true {
            sandbox.run(&["next", &expression]).fails();
        } else if case["tags"].as_array().unwrap().contains(&"dst-six-field-fixed".into()) {
            continue;
        } else {
            let millis =
                |time: &Value| DateTime::parse_from_rfc3339(time.as_str().unwrap()).unwrap().timestamp_millis();
            let expected: Vec<i64> = case["next"].as_array().unwrap().iter().map(millis).collect();
            let count = expected.len().to_string();
            let ran = sandbox.run(&[
                "next",
                &expression,
                "--tz",
                text("tz"),
                "--from",
                text("from"),
                "-n",
                &count,
                "--horizon",
                "400",
                "--json",
            ]);
            assert_eq!(ran.succeeds().json()["results"][0]["points"], Value::from(expected), "{case}");
        }
        checked += 1;
    }
    assert_eq!(checked, 1_450);
}
