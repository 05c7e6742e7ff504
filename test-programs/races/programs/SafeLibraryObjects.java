// races: none
// prints: done
// Threads share what the library says they may, and each has its own of what they may not.
import java.io.*;
import java.math.*;
import java.net.URI;
import java.nio.*;
import java.nio.charset.StandardCharsets;
import java.security.*;
import java.time.*;
import java.time.format.DateTimeFormatter;
import java.util.*;
import java.util.regex.Pattern;
import java.util.zip.*;
import javax.crypto.*;
import javax.crypto.spec.SecretKeySpec;
import javax.xml.XMLConstants;
import javax.xml.parsers.*;
import javax.xml.transform.*;
import javax.xml.transform.stream.*;
import javax.xml.validation.*;
import javax.xml.xpath.XPathFactory;

public class SafeLibraryObjects {
    static final String SHEET = "<stylesheet version='1.0' xmlns='http://www.w3.org/1999/XSL/Transform'/>";
    static final String SCHEMA = "<schema xmlns='http://www.w3.org/2001/XMLSchema'><element name='a' type='int'/></schema>";

    final byte[] bytes = "<a>1</a>".getBytes();
    final BigDecimal number = new BigDecimal("123456789012345678901234567890.5");
    final URI uri = URI.create("file:/a/b").resolve("c");
    final Pattern pattern = Pattern.compile("(a+)\\d");
    final SecretKeySpec key = new SecretKeySpec(new byte[16], "AES");
    final SecureRandom random = new SecureRandom();
    final ByteBuffer constant = ByteBuffer.wrap(bytes).asReadOnlyBuffer();
    final Templates sheet = TransformerFactory.newInstance().newTemplates(source(SHEET));
    final Schema schema = SchemaFactory.newInstance(XMLConstants.W3C_XML_SCHEMA_NS_URI).newSchema(source(SCHEMA));

    SafeLibraryObjects() throws Exception {}

    static Source source(String text) {
        return new StreamSource(new StringReader(text));
    }

    void use() {
        try {
            List<Object> made = new ArrayList<>(List.of(number.toString(), number.precision(), number.toBigInteger()));
            made.add(uri.toString() + uri.hashCode() + uri.getPath() + pattern.matcher("aa1").matches());
            made.add(DateTimeFormatter.ISO_ZONED_DATE_TIME.format(Instant.EPOCH.atZone(ZoneId.of("Europe/Paris"))));
            made.add(StandardCharsets.UTF_8.decode(constant.duplicate()) + Base64.getEncoder().encodeToString(bytes));
            random.nextBytes(new byte[40]);
            made.add(MessageDigest.getInstance("SHA-256").digest(bytes));
            Cipher cipher = Cipher.getInstance("AES/GCM/NoPadding");
            cipher.init(Cipher.ENCRYPT_MODE, key);
            made.add(cipher.doFinal(bytes));
            Mac mac = Mac.getInstance("HmacSHA1");
            mac.init(key);
            made.add(mac.doFinal(bytes));
            try (var output = new ObjectOutputStream(new GZIPOutputStream(new ByteArrayOutputStream()))) {
                output.writeObject(made);
            }
            Object tree = DocumentBuilderFactory.newInstance().newDocumentBuilder().parse(new ByteArrayInputStream(bytes));
            XPathFactory.newInstance().newXPath().evaluate("/a", tree);
            schema.newValidator().validate(source("<a>1</a>"));
            sheet.newTransformer().transform(source("<a/>"), new StreamResult(new StringWriter()));
            System.err.write(new byte[] {'\n'}, 0, 1);
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        for (int round = 0; round < 2; round++) {
            SafeLibraryObjects shared = new SafeLibraryObjects();
            InTurn.run(shared::use, shared::use);
        }
        System.out.println("done");
    }
}
