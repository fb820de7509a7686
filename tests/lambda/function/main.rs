//! Takes an EventBridge event and returns what it understood of it.
//! In the event's `detail`, `sleep` (seconds) makes it wait and `fail` (a message) makes it fail.

use std::time::Duration;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde_json::{Value, json};

async fn handle(call: LambdaEvent<EventBridgeEvent<Value>>) -> Result<Value, Error> {
    let event = call.payload;
    if let Some(seconds) = event.detail["sleep"].as_f64() {
        tokio::time::sleep(Duration::from_secs_f64(seconds)).await;
    }
    match event.detail["fail"].as_str() {
        Some(message) => Err(message.into()),
        None => Ok(json!({ "source": event.source, "time": event.time, "resources": event.resources })),
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_runtime::run(service_fn(handle)).await
}
