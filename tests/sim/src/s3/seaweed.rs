//! The one SeaweedFS server that a process shares.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    net::{Ipv4Addr, SocketAddr, TcpStream},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::LazyLock,
    time::{Duration, Instant},
};

use anyhow::{Context, bail};
use serde_json::json;

use crate::tools::{SEAWEEDFS, free_ports};

pub(super) const START_LIMIT: Duration = Duration::from_secs(120);

/// A static is never dropped, and a killed test drops nothing, so a shell watches our end of a pipe
/// and clears up when it closes. SeaweedFS takes many seconds to obey SIGTERM, and names sockets
/// in /tmp after its gRPC ports.
const SUPERVISOR: &str = r#"
"$@" >&2 &
server=$!
echo $server
read -r _
kill -KILL $server
wait $server
rm -rf "$FOLDER" $SOCKETS
"#;

pub(super) static SERVER: LazyLock<Seaweed> = LazyLock::new(|| Seaweed::start().expect("SeaweedFS should start"));

pub(super) struct Seaweed {
    pub address: SocketAddr,
    pub process_id: u32,
    _supervisor: Child,
}

impl Seaweed {
    fn start() -> anyhow::Result<Seaweed> {
        let weed = SEAWEEDFS.locate()?;
        let folder = tempfile::Builder::new().prefix("tidegate-seaweedfs-").tempdir()?.keep();
        let credentials = json!([{ "accessKey": super::key_id(), "secretKey": super::secret_key() }]);
        let identity = json!({ "name": "tests", "credentials": credentials, "actions": ["Admin"] });
        fs::write(folder.join("s3.json"), json!({ "identities": [identity] }).to_string())?;

        let mut command = Command::new("sh");
        command.args(["-c", SUPERVISOR, "sh"]).arg(weed).args([
            "server",
            "-dir=.",
            "-ip=127.0.0.1",
            "-ip.bind=127.0.0.1",
            "-master.telemetry=false",
            "-master.peers=none",
            "-master.volumeSizeLimitMB=256",
            "-volume.max=1000",
            "-volume.minFreeSpace=100MiB",
            "-filer.localSocket=filer.sock",
            "-s3",
            "-s3.config=s3.json",
            "-s3.localSocket=s3.sock",
            "-s3.port.iceberg=0",
        ]);
        let mut ports = free_ports(8)?.into_iter();
        let mut port = || ports.next().expect("two ports for each part");
        let parts = ["s3", "master", "volume", "filer"].map(|part| (part, port(), port()));
        for (part, http, grpc) in parts {
            command.args([format!("-{part}.port={http}"), format!("-{part}.port.grpc={grpc}")]);
        }
        let log = folder.join("log");
        let mut supervisor = command
            .current_dir(&folder)
            .env("FOLDER", &folder)
            .env("SOCKETS", parts.map(|(part, _, grpc)| format!("/tmp/seaweedfs-{part}-grpc-{grpc}.sock")).join(" "))
            .env("AWS_EC2_METADATA_DISABLED", "true")
            // Each bucket would otherwise start with seven volumes.
            .env("WEED_MASTER_VOLUME_GROWTH_COPY_1", "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(File::create(&log)?)
            // Ctrl-C must not reach the shell before it has cleared up.
            .process_group(0)
            .spawn()?;
        let mut line = String::new();
        BufReader::new(supervisor.stdout.take().context("no pipe from the shell")?).read_line(&mut line)?;

        let address = SocketAddr::from((Ipv4Addr::LOCALHOST, parts[0].1));
        let deadline = Instant::now() + START_LIMIT;
        while TcpStream::connect(address).is_err() {
            if Instant::now() > deadline {
                bail!("SeaweedFS does not answer at {address}:\n{}", fs::read_to_string(log)?);
            }
            std::thread::sleep(Duration::from_millis(50));
        }
        Ok(Seaweed { address, process_id: line.trim().parse()?, _supervisor: supervisor })
    }
}
