<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>io.zonewatch</groupId>
  <artifactId>pekko-member</artifactId>
  <version>1</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.pekko</groupId>
      <artifactId>pekko-cluster_2.13</artifactId>
      <version>1.1.3</version>
    </dependency>
  </dependencies>
</project>
