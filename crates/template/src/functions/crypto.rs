//! Digests, AES, bcrypt, and passwords by the Master Password algorithm.

use aes::Aes256;
use aes::cipher::block_padding::Pkcs7;
use aes::cipher::{BlockModeDecrypt, BlockModeEncrypt, KeyIvInit};
use data_encoding::{BASE64, HEXLOWER};
use hmac::{Hmac, KeyInit, Mac};
use sha1::Sha1;
use sha2::{Digest, Sha256, Sha512};

use super::Param::{Int, Text};
use super::{Function, encode, function};
use crate::Value;
use crate::error::Result;
use crate::runtime::Runtime;

pub(super) const FUNCTIONS: &[Function] = &[
    function("sha1sum", &[Text], |a, rt| digest::<Sha1>(&a[0], rt)),
    function("sha256sum", &[Text], |a, rt| digest::<Sha256>(&a[0], rt)),
    function("adler32sum", &[Text], |a, rt| {
        rt.budget.characters(a[0].bytes().len())?;
        Ok(adler2::adler32_slice(a[0].bytes()).to_string().into())
    }),
    function("encryptAES", &[Text, Text], encrypt).random(),
    function("decryptAES", &[Text, Text], decrypt),
    function("derivePassword", &[Int, Text, Text, Text, Text], derive_password),
];

pub(super) const DAVIT: &[Function] = &[
    function("sha512sum", &[Text], |a, rt| digest::<Sha512>(&a[0], rt)),
    function("bcrypt", &[Text], |a, rt| Ok(hashed(&a[0], rt)?.into())).random(),
    function("htpasswd", &[Text, Text], |a, rt| {
        let user = a[0].bytes();
        Ok(match user.contains(&b':') {
            true => [b"invalid username: ", user].concat().into(),
            false => [user, b":", hashed(&a[1], rt)?.as_bytes()].concat().into(),
        })
    })
    .random(),
];

fn digest<D: Digest>(text: &Value, rt: &mut Runtime) -> Result<Value> {
    rt.budget.steps(5 + text.bytes().len() / 32)?;
    Ok(HEXLOWER.encode(&D::digest(text.bytes())).into())
}

/// Sprig gives the error as the result.
fn hashed(password: &Value, rt: &mut Runtime) -> Result<String> {
    const COST: u32 = 10;
    if password.bytes().len() > 72 {
        return Ok(
            "failed to encrypt string with bcrypt: bcrypt: password length exceeds 72 bytes".to_owned()
        );
    }
    rt.budget.key_points(1)?;
    let hash =
        bcrypt::hash_with_salt(password.bytes(), COST, rt.random.bytes()).map_err(|_| "hashing failed")?;
    Ok(hash.format_for_version(bcrypt::Version::TwoA))
}

/// Sprig uses the password itself, cut or padded with zeros.
fn aes_key(password: &Value) -> [u8; 32] {
    std::array::from_fn(|i| password.bytes().get(i).copied().unwrap_or(0))
}

fn encrypt(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    if !a[1].is_true() {
        return Ok("".into());
    }
    rt.budget.steps(200 + a[1].bytes().len() * 2)?;
    let iv: [u8; 16] = rt.random.bytes();
    let cipher = cbc::Encryptor::<Aes256>::new(&aes_key(&a[0]).into(), &iv.into());
    Ok(BASE64.encode(&[&iv[..], &cipher.encrypt_padded_vec::<Pkcs7>(a[1].bytes())].concat()).into())
}

fn decrypt(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    if !a[1].is_true() {
        return Ok("".into());
    }
    rt.budget.steps(200 + a[1].bytes().len() * 2)?;
    let bytes = encode::decode(&BASE64, a[1].bytes(), rt.budget)?.map_err(|_| "the text is not base64")?;
    let (iv, blocks) = bytes.split_first_chunk::<16>().ok_or("the text is too short")?;
    let cipher = cbc::Decryptor::<Aes256>::new(&aes_key(&a[0]).into(), iv.into());
    Ok(cipher
        .decrypt_padded_vec::<Pkcs7>(blocks)
        .map_err(|_| "the password is wrong, or the text damaged")?
        .into())
}

/// The shapes that a password of this kind can take, with a letter for each class of characters.
fn shapes(kind: &str) -> Option<Vec<String>> {
    let listed = match kind {
        "maximum" => "anoxxxxxxxxxxxxxxxxx axxxxxxxxxxxxxxxxxno",
        "medium" => "CvcnoCvc CvcCvcno",
        "short" => "Cvcn",
        "basic" => "aaanaaan aannaaan aaannaaa",
        "pin" => "nnnn",
        // Three syllables, each ending in a vowel or a consonant, with a digit and a symbol after one.
        "long" => {
            let shape = |endings: &str, marked: usize| {
                let syllable = |(i, ending)| format!("Cvc{ending}{}", if i == marked { "no" } else { "" });
                endings.chars().enumerate().map(syllable).collect()
            };
            let endings = ["vvv", "cvv", "vcv", "vvc", "ccv", "vcc", "cvc"];
            return Some(
                endings.iter().flat_map(|endings| (0..3).map(|marked| shape(endings, marked))).collect(),
            );
        }
        _ => return None,
    };
    Some(listed.split(' ').map(str::to_owned).collect())
}

fn characters(class: char) -> String {
    const CONSONANTS: &str = "BCDFGHJKLMNPQRSTVWXYZ";
    match class {
        'C' => CONSONANTS.to_owned(),
        'c' => CONSONANTS.to_lowercase(),
        'v' => "aeiou".to_owned(),
        'a' => format!("AEIOUaeiou{CONSONANTS}{}", characters('c')),
        'n' => "0123456789".to_owned(),
        'o' => "@&%?,=[]_:-+*$#!'^~;()/.".to_owned(),
        _ => characters('a') + "0123456789!@#$%^&*()",
    }
}

fn derive_password(a: &[Value], rt: &mut Runtime) -> Result<Value> {
    let counter = u32::try_from(a[0].integer()).map_err(|_| "the counter is out of range")?;
    let Some(shapes) = shapes(&a[1].text()) else {
        return Ok(format!("cannot find password template {}", a[1].text()).into());
    };
    rt.budget.key_points(4)?;
    let scoped = |name: &Value| {
        [b"com.lyndir.masterpassword", &(name.bytes().len() as u32).to_be_bytes()[..], name.bytes()].concat()
    };
    let mut key = [0; 64];
    let cost = scrypt::Params::new(15, 8, 2).map_err(|error| error.to_string())?;
    scrypt::scrypt(a[2].bytes(), &scoped(&a[3]), &cost, &mut key).map_err(|error| error.to_string())?;
    let mac =
        Hmac::<Sha256>::new(&key.into()).chain_update(scoped(&a[4])).chain_update(counter.to_be_bytes());
    let seed = mac.finalize().into_bytes();
    let pick = |(class, &byte): (char, &u8)| {
        let choices = characters(class);
        choices.as_bytes()[usize::from(byte) % choices.len()]
    };
    Ok(shapes[usize::from(seed[0]) % shapes.len()]
        .chars()
        .zip(&seed[1..])
        .map(pick)
        .collect::<Vec<_>>()
        .into())
}
