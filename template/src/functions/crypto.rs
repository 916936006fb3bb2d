//! Sprig's hashes, ciphers and random values.

use aws_lc_rs::cipher::{
    AES_256, DecryptionContext, EncryptionContext, PaddedBlockDecryptingKey,
    PaddedBlockEncryptingKey, UnboundCipherKey,
};
use aws_lc_rs::error::Unspecified;
use base64::Engine;
use rand::seq::{IndexedRandom, SliceRandom};
use sha2::Digest;

use super::encoding::BASE64;
use super::{Call, Function as F, Outcome};
use crate::error::Fault;
use crate::limits::check_text;
use crate::value::Value;

const BCRYPT_COST: u32 = 10;
/// About what a hash at that cost takes, next to one step.
const BCRYPT_STEPS: usize = 50_000;

pub(super) const FUNCTIONS: &[F] = &[
    F::new("sha1sum", 1, |c| {
        Ok(hex::encode(sha1::Sha1::digest(c.bytes(0)?)).into())
    }),
    F::new("sha256sum", 1, |c| {
        Ok(hex::encode(sha2::Sha256::digest(c.bytes(0)?)).into())
    }),
    F::new("sha512sum", 1, |c| {
        Ok(hex::encode(sha2::Sha512::digest(c.bytes(0)?)).into())
    }),
    F::new("adler32sum", 1, |c| {
        Ok(adler2::adler32_slice(c.bytes(0)?).to_string().into())
    }),
    F::new("bcrypt", 1, |c| Ok(bcrypt_hash(c, c.bytes(0)?)?.into())),
    F::new("htpasswd", 2, |c| match c.str(0)? {
        user if user.contains(':') => Err(Fault::usage("a user name cannot hold a colon")),
        user => Ok(format!("{user}:{}", bcrypt_hash(c, c.bytes(1)?)?).into()),
    }),
    F::new("encryptAES", 2, |c| {
        c.env.note_volatile();
        cipher(c, |password, text| {
            Some(BASE64.encode(encrypt(password, text).ok()?).into())
        })
    }),
    F::new("decryptAES", 2, |c| {
        cipher(c, |password, text| {
            Some(Value::from_bytes(&decrypt(
                password,
                BASE64.decode(text).ok()?,
            )?))
        })
    }),
    F::new("randAlphaNum", 1, |c| {
        random_text(c, u8::is_ascii_alphanumeric)
    }),
    F::new("randAlpha", 1, |c| random_text(c, u8::is_ascii_alphabetic)),
    F::new("randNumeric", 1, |c| random_text(c, u8::is_ascii_digit)),
    F::new("randAscii", 1, |c| random_text(c, |_| true)),
    F::new("randBytes", 1, |c| {
        let mut bytes = vec![0u8; random_length(c)?];
        rand::fill(&mut bytes[..]);
        Ok(BASE64.encode(bytes).into())
    }),
    F::new("randInt", 2, |c| {
        c.env.note_volatile();
        let range = c.int(0)?..c.int(1)?;
        if range.is_empty() {
            Err(Fault::usage("the range is empty"))
        } else {
            Ok(rand::random_range::<i64, _>(range).into())
        }
    }),
    F::new("uuidv4", 0, |c| {
        c.env.note_volatile();
        Ok(uuid::Uuid::new_v4().to_string().into())
    }),
    F::new("shuffle", 1, |c| {
        c.env.note_volatile();
        let mut characters: Vec<char> = c.str(0)?.chars().collect();
        c.budget.elements(characters.len())?;
        characters.shuffle(&mut rand::rng());
        Ok(String::from_iter(characters).into())
    }),
];

fn random_length(call: &Call) -> Result<usize, Fault> {
    call.env.note_volatile();
    let length = call.count(0)?;
    check_text(length)?;
    call.budget.elements(length)?;
    Ok(length)
}

fn random_text(call: &Call, allowed: fn(&u8) -> bool) -> Outcome {
    let alphabet: Vec<char> = (b' '..=b'~').filter(allowed).map(char::from).collect();
    let mut rng = rand::rng();
    Ok((0..random_length(call)?)
        .filter_map(|_| alphabet.choose(&mut rng))
        .collect::<String>()
        .into())
}

fn bcrypt_hash(call: &Call, password: &[u8]) -> Result<String, Fault> {
    if password.len() > 72 {
        return Err(Fault::usage("a password can have at most 72 bytes"));
    }
    call.env.note_volatile();
    if call.env.host().is_some_and(|host| host.is_rehearsal()) {
        return Ok(String::new());
    }
    call.budget.steps(BCRYPT_STEPS)?;
    let hash =
        bcrypt::hash_with_salt(password, BCRYPT_COST, rand::random()).map_err(Fault::data)?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

fn cipher(call: &Call, apply: fn(&[u8], &[u8]) -> Option<Value>) -> Outcome {
    match call.bytes(1)? {
        [] => Ok("".into()),
        text => apply(call.bytes(0)?, text)
            .ok_or_else(|| Fault::usage("the password or the text is wrong")),
    }
}

/// Sprig's format: AES-256-CBC, keyed with the password cut or zero-padded to size, IV first.
fn key(password: &[u8]) -> Result<UnboundCipherKey, Unspecified> {
    let mut key = password.to_vec();
    key.resize(32, 0);
    UnboundCipherKey::new(&AES_256, &key)
}

fn encrypt(password: &[u8], text: &[u8]) -> Result<Vec<u8>, Unspecified> {
    let (iv, mut body) = (rand::random::<[u8; 16]>(), text.to_vec());
    PaddedBlockEncryptingKey::cbc_pkcs7(key(password)?)?
        .less_safe_encrypt(&mut body, EncryptionContext::Iv128(iv.into()))?;
    Ok([&iv[..], &body].concat())
}

fn decrypt(password: &[u8], mut sealed: Vec<u8>) -> Option<Vec<u8>> {
    let (iv, body) = sealed.split_first_chunk_mut::<16>()?;
    let key = PaddedBlockDecryptingKey::cbc_pkcs7(key(password).ok()?).ok()?;
    Some(
        key.decrypt(body, DecryptionContext::Iv128((*iv).into()))
            .ok()?
            .to_vec(),
    )
}
