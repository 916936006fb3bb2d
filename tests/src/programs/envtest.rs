//! Kubernetes' envtest release archive, which has `etcd`, `kube-apiserver` and `kubectl`.

use std::env::consts::{ARCH, OS};
use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha512};

pub const RELEASE: &str = "envtest-v1.34.1";
const RELEASES_URL: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";

pub struct Archive {
    url: String,
    sha512: String,
}

impl Archive {
    /// The hashes are those in controller-tools' `envtest-releases.yaml`.
    pub fn for_this_machine() -> Result<Self> {
        let (platform, sha512) = match (OS, ARCH) {
            ("linux", "x86_64") => (
                "linux-amd64",
                "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
            ),
            ("linux", "aarch64") => (
                "linux-arm64",
                "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
            ),
            ("macos", "x86_64") => (
                "darwin-amd64",
                "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
            ),
            ("macos", "aarch64") => (
                "darwin-arm64",
                "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffcaf759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
            ),
            _ => bail!("there is no envtest archive for {OS} on {ARCH}: set KUBEBUILDER_ASSETS"),
        };
        let url = format!("{RELEASES_URL}/{RELEASE}/{RELEASE}-{platform}.tar.gz");
        Ok(Self {
            url,
            sha512: sha512.into(),
        })
    }

    pub fn unpack_into(&self, folder: &Path) -> Result<()> {
        let mut curl = Command::new("curl");
        curl.args([
            "--fail",
            "--silent",
            "--show-error",
            "--location",
            "--noproxy",
            "127.0.0.1",
            &self.url,
        ]);
        let bytes = super::run(&mut curl)?;
        ensure!(
            hex::encode(Sha512::digest(&bytes)) == self.sha512,
            "{} has the wrong checksum",
            self.url
        );
        fs::create_dir_all(folder)?;
        for entry in tar::Archive::new(GzDecoder::new(&bytes[..])).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(name) = path
                .file_name()
                .filter(|_| entry.header().entry_type().is_file())
            {
                entry.unpack(folder.join(name))?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use flate2::write::GzEncoder;

    use super::*;
    use crate::programs::fill_once;

    async fn served_archive() -> Archive {
        let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        let mut header = tar::Header::new_gnu();
        header.set_size(4);
        header.set_mode(0o755);
        tar.append_data(&mut header, "controller-tools/envtest/etcd", &b"etcd"[..])
            .unwrap();
        let bytes = tar.into_inner().unwrap().finish().unwrap();
        let sha512 = hex::encode(Sha512::digest(&bytes));
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}/envtest.tar.gz", listener.local_addr().unwrap());
        let router = axum::Router::new().fallback(move || std::future::ready(bytes.clone()));
        tokio::spawn(axum::serve(listener, router).into_future());
        Archive { url, sha512 }
    }

    #[tokio::test(flavor = "multi_thread")]
    async fn an_archive_is_checked_then_unpacked_once() {
        let archive = served_archive().await;
        let cache = crate::scratch_dir();
        let folder = cache.path().join(RELEASE);

        let tampered = Archive {
            url: archive.url.clone(),
            sha512: "00".into(),
        };
        let error = fill_once(&folder, || tampered.unpack_into(&folder)).unwrap_err();
        assert!(error.to_string().contains("wrong checksum"), "{error}");
        assert!(!folder.exists());

        fill_once(&folder, || archive.unpack_into(&folder)).unwrap();
        let etcd = folder.join("etcd");
        assert_eq!(fs::read(&etcd).unwrap(), b"etcd");
        assert_ne!(etcd.metadata().unwrap().permissions().mode() & 0o100, 0);

        fill_once(&folder, || bail!("fetched again")).unwrap();
    }
}
