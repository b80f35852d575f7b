//! The controller's flags for its admission webhooks.

use std::net::SocketAddr;

use clap::Args;
use davit_controller::Route;

#[derive(Args, Default)]
#[command(
    next_help_heading = "Admission webhooks (on by default for a local API server, without --operator)"
)]
pub struct Webhook {
    /// Serve them on this IP:PORT. Given alone, it is also where the API server calls; port 0 is any
    #[arg(long, value_name = "ADDR")]
    pub webhook_listen: Option<SocketAddr>,
    /// Have the API server call this URL [listens on its port]
    #[arg(long, value_name = "URL", value_parser = Route::url)]
    pub webhook_url: Option<Route>,
    /// Have the API server call this Service [listens on 0.0.0.0:9443]
    #[arg(long, value_name = "NAMESPACE/NAME[:PORT]", value_parser = Route::service, conflicts_with = "webhook_url")]
    pub webhook_service: Option<Route>,
    /// Serve and register none
    #[arg(long, conflicts_with_all = ["webhook_listen", "webhook_url", "webhook_service"])]
    pub no_webhook: bool,
}
