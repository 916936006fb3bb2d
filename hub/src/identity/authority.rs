//! The hub's certificate authority, and the other key that is fixed for an installation.

use std::time::Duration;

use anyhow::Context;
use hmac::{Hmac, KeyInit, Mac};
use muster_proto::tls::HUB_NAME;
use rcgen::{
    BasicConstraints, CertificateParams, CertificateSigningRequestParams, DistinguishedName,
    DnType, ExtendedKeyUsagePurpose, IsCa, Issuer, KeyPair, KeyUsagePurpose, PublicKey,
    PublicKeyData,
};
use serde::{Deserialize, Serialize};
use sha2::Sha256;
use time::OffsetDateTime;
use tonic::{Status, transport::Identity};

use super::{digest, new_secret};

const DAY: Duration = Duration::from_secs(24 * 3600);
const CA_LIFETIME: Duration = DAY.saturating_mul(30 * 365);

/// An `Authority` as it is stored.
#[derive(Serialize, Deserialize)]
pub struct AuthorityRecord {
    certificate: String,
    key: String,
    secret: String,
}

impl AuthorityRecord {
    pub fn generate() -> anyhow::Result<Self> {
        let key = KeyPair::generate()?;
        let mut params = params("muster CA", DAY, CA_LIFETIME);
        params.is_ca = IsCa::Ca(BasicConstraints::Constrained(0));
        params.key_usages = vec![KeyUsagePurpose::KeyCertSign];
        Ok(Self {
            certificate: params.self_signed(&key)?.pem(),
            key: key.serialize_pem(),
            secret: new_secret(),
        })
    }
}

pub struct Authority {
    certificate: String,
    issuer: Issuer<'static, KeyPair>,
    mac: Hmac<Sha256>,
}

impl Authority {
    pub fn new(record: AuthorityRecord) -> anyhow::Result<Self> {
        let issuer =
            Issuer::from_ca_cert_pem(&record.certificate, KeyPair::from_pem(&record.key)?)?;
        let mac = Hmac::new_from_slice(record.secret.as_bytes())?;
        Ok(Self {
            certificate: record.certificate,
            issuer,
            mac,
        })
    }

    pub fn pem(&self) -> &str {
        &self.certificate
    }

    /// A certificate for this run of the hub. Its key is never stored.
    pub fn server_identity(&self, advertise: &[String]) -> anyhow::Result<Identity> {
        let mut names = [HUB_NAME, "localhost", "127.0.0.1", "::1"]
            .map(String::from)
            .to_vec();
        names.extend_from_slice(advertise);
        let mut params = params(HUB_NAME, DAY, CA_LIFETIME);
        params.subject_alt_names = CertificateParams::new(names)
            .context("an advertised name is not valid")?
            .subject_alt_names;
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let key = KeyPair::generate()?;
        Ok(Identity::from_pem(
            params.signed_by(&key, &self.issuer)?.pem(),
            key.serialize_pem(),
        ))
    }

    /// A certificate that names one cluster and is good for nothing but being a client.
    pub fn issue(
        &self,
        cluster: &str,
        key: &ClientKey,
        lifetime: Duration,
    ) -> Result<String, Status> {
        // Replicas' clocks differ a little.
        let leeway = (lifetime / 10).min(Duration::from_secs(300));
        let mut params = params(cluster, leeway, lifetime.min(CA_LIFETIME));
        params.extended_key_usages = vec![ExtendedKeyUsagePurpose::ClientAuth];
        match params.signed_by(&key.0, &self.issuer) {
            Ok(certificate) => Ok(certificate.pem()),
            Err(error) => Err(Status::internal(format!(
                "cannot sign a certificate: {error}"
            ))),
        }
    }

    /// What a cluster's agent signs ownership marks with.
    pub fn ownership_key(&self, cluster: &str) -> Vec<u8> {
        self.sign(b"ownership/", cluster.as_bytes())
    }

    /// Identifies an item's content. It is keyed because results show it to read-only callers, who
    /// could otherwise test guesses at a secret in the content.
    pub fn hash(&self, content: &[u8]) -> String {
        hex::encode(&self.sign(b"item/", content)[..12])
    }

    fn sign(&self, purpose: &[u8], content: &[u8]) -> Vec<u8> {
        let mac = self.mac.clone().chain_update(purpose).chain_update(content);
        mac.finalize().into_bytes().to_vec()
    }
}

fn params(name: &str, backdated: Duration, lifetime: Duration) -> CertificateParams {
    let now = OffsetDateTime::now_utc();
    let mut params = CertificateParams::default();
    params.distinguished_name = DistinguishedName::new();
    params.distinguished_name.push(DnType::CommonName, name);
    params.serial_number = Some(rand::random::<u64>().into());
    params.not_before = now - backdated;
    params.not_after = now + lifetime;
    params.is_ca = IsCa::ExplicitNoCa;
    params.key_usages = vec![KeyUsagePurpose::DigitalSignature];
    params.use_authority_key_identifier_extension = true;
    params
}

/// A public key whose holder signed a request with it.
pub struct ClientKey(PublicKey);

impl ClientKey {
    /// Takes only the key: the names and rights that the request asks for are ignored.
    pub fn from_request(pem: &str) -> Result<Self, Status> {
        match CertificateSigningRequestParams::from_pem(pem) {
            Ok(request) => Ok(Self(request.public_key)),
            Err(error) => Err(Status::invalid_argument(format!(
                "the certificate request is not valid: {error}"
            ))),
        }
    }

    pub fn fingerprint(&self) -> String {
        digest(self.0.der_bytes())
    }
}

/// The cluster that a verified certificate names, and the fingerprint of its key.
pub fn identify(der: &[u8]) -> Option<(String, String)> {
    let (_, certificate) = x509_parser::parse_x509_certificate(der).ok()?;
    let name = certificate
        .subject()
        .iter_common_name()
        .next()?
        .as_str()
        .ok()?;
    Some((
        name.to_owned(),
        digest(&certificate.public_key().subject_public_key.data),
    ))
}

#[cfg(test)]
mod tests {
    use x509_parser::pem::parse_x509_pem;

    use super::*;

    #[test]
    fn a_request_gets_none_of_the_names_or_rights_that_it_asks_for() {
        let authority = Authority::new(AuthorityRecord::generate().unwrap()).unwrap();
        let mut wishes = CertificateParams::new([HUB_NAME.to_owned()]).unwrap();
        wishes.distinguished_name.push(DnType::CommonName, "west");
        wishes.extended_key_usages = vec![ExtendedKeyUsagePurpose::ServerAuth];
        let request = wishes
            .serialize_request(&KeyPair::generate().unwrap())
            .unwrap();
        let key = ClientKey::from_request(&request.pem().unwrap()).unwrap();

        let issued = authority.issue("east", &key, DAY).unwrap();
        let (_, pem) = parse_x509_pem(issued.as_bytes()).unwrap();
        assert_eq!(
            identify(&pem.contents),
            Some(("east".into(), key.fingerprint()))
        );
        let certificate = pem.parse_x509().unwrap();
        assert!(!certificate.is_ca());
        assert!(certificate.subject_alternative_name().unwrap().is_none());
        assert!(
            !certificate
                .extended_key_usage()
                .unwrap()
                .unwrap()
                .value
                .server_auth
        );
    }
}
