import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;

/** Reads the balance at a URL, posts a charge there, and prints both answers. It ignores the proxy variables. */
public class Charge {
  public static void main(String[] args) throws Exception {
    var client = HttpClient.newHttpClient();
    var read = HttpRequest.newBuilder(URI.create(args[0] + "/balance"));
    var write = HttpRequest.newBuilder(URI.create(args[0] + "/charges"))
        .header("Content-Type", "application/json")
        .POST(HttpRequest.BodyPublishers.ofString(args[1]));
    System.out.println(client.send(read.build(), HttpResponse.BodyHandlers.ofString()).body());
    System.out.println(client.send(write.build(), HttpResponse.BodyHandlers.ofString()).body());
  }
}
