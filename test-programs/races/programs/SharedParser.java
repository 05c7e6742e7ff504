// races: com.sun.org.apache.xerces.*
// may: byte[] char[] int[] boolean[] java.lang.* java.util.* com.sun.* jdk.xml.*
// prints: done
// A parser is not thread-safe.
import java.io.ByteArrayInputStream;
import javax.xml.parsers.*;

public class SharedParser {
    static void use(DocumentBuilder shared) {
        try {
            shared.parse(new ByteArrayInputStream("<a/>".getBytes())); // racy
        } catch (Exception e) {
            throw new IllegalStateException(e);
        }
    }

    public static void main(String[] args) throws Exception {
        DocumentBuilder shared = DocumentBuilderFactory.newInstance().newDocumentBuilder();
        use(shared);
        InTurn.run(() -> use(shared), () -> use(shared));
        System.out.println("done");
    }
}
