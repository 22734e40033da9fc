import com.typesafe.config.ConfigFactory;
import java.net.ServerSocket;
import java.util.Arrays;
import java.util.Map;
import org.apache.pekko.actor.ActorSystem;
import org.apache.pekko.cluster.Cluster;
import org.apache.pekko.cluster.MemberStatus;

/** A Pekko cluster member that says each second whom it serves with. Arguments: the seed nodes. */
public class Member {
  public static void main(String[] seeds) throws Exception {
    System.out.println("started");
    String self = System.getenv("HOSTNAME") + seeds[0].substring(seeds[0].indexOf('.'));
    var addresses = Arrays.stream(seeds).map(seed -> "pekko://ledger@" + seed + ":7355").toList();
    var own =
        Map.of("pekko.remote.artery.canonical.hostname", self, "pekko.cluster.seed-nodes", addresses);
    var config = ConfigFactory.load(ConfigFactory.parseMap(own).withFallback(ConfigFactory.load()));
    Cluster cluster = Cluster.get(ActorSystem.create("ledger", config));
    cluster.registerOnMemberUp(() -> new Thread(Member::answerProbes).start());
    while (true) {
      var state = cluster.state();
      int members = 0;
      for (var member : state.getMembers()) {
        boolean up = member.status() == MemberStatus.up();
        members += up && !state.getUnreachable().contains(member) ? 1 : 0;
      }
      if (cluster.selfMember().status() == MemberStatus.up()) {
        System.out.println("serving with " + members + " members");
      }
      Thread.sleep(1000);
    }
  }

  private static void answerProbes() {
    try (var server = new ServerSocket(8558)) {
      while (true) {
        server.accept().close();
      }
    } catch (java.io.IOException error) {
      throw new java.io.UncheckedIOException(error);
    }
  }
}
