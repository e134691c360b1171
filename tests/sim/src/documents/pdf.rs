//! PDF.

use std::io::Write;

use flate2::{Compression, write::ZlibEncoder};

/// Each page is up to 50 lines of ASCII. One that starts with `# ` is a heading. An empty page is a picture, as in a scan.
pub fn pdf(pages: &[impl AsRef<str>]) -> Vec<u8> {
    const FIRST_PAGE: usize = 5;
    let kids: String = (0..pages.len()).map(|index| format!("{} 0 R ", FIRST_PAGE + 2 * index)).collect();
    let font = |name| format!("<< /Type /Font /Subtype /Type1 /BaseFont /{name} /Encoding /WinAnsiEncoding >>");
    let mut objects: Vec<Vec<u8>> = vec![
        "<< /Type /Catalog /Pages 2 0 R >>".into(),
        format!("<< /Type /Pages /Kids [{kids}] /Count {} >>", pages.len()).into(),
        font("Helvetica").into(),
        font("Helvetica-Bold").into(),
    ];
    for page in pages {
        let resources = "/MediaBox [0 0 595 842] /Resources << /Font << /Body 3 0 R /Heading 4 0 R >> >>";
        objects.push(format!("<< /Type /Page /Parent 2 0 R {resources} /Contents {} 0 R >>", objects.len() + 2).into());
        objects.push(stream(&content(page.as_ref())));
    }

    let (mut file, size) = (b"%PDF-1.4\n%\xe2\xe3\xcf\xd3\n".to_vec(), objects.len() + 1);
    let mut table = format!("xref\n0 {size}\n0000000000 65535 f \n");
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", file.len());
        file.extend([format!("{number} 0 obj\n").as_bytes(), object, b"\nendobj\n"].concat());
    }
    let end = format!("{table}trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", file.len());
    [file, end.into()].concat()
}

fn content(page: &str) -> String {
    if page.is_empty() {
        return "595 0 0 842 0 0 cm BI /W 2 /H 1 /BPC 8 /CS /G /F /AHx ID 80FF> EI".into();
    }
    let line = |line: &str| {
        let (font, text) = line.strip_prefix("# ").map_or(("/Body 11", line), |heading| ("/Heading 16", heading));
        format!("{font} Tf ({}) Tj T*\n", text.replace('\\', r"\\").replace('(', r"\(").replace(')', r"\)"))
    };
    format!("BT 14 TL 56 780 Td\n{}ET", page.lines().map(line).collect::<String>())
}

fn stream(content: &str) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::default());
    encoder.write_all(content.as_bytes()).unwrap();
    let data = encoder.finish().unwrap();
    [format!("<< /Length {} /Filter /FlateDecode >>\nstream\n", data.len()).as_bytes(), &data, b"\nendstream"].concat()
}
