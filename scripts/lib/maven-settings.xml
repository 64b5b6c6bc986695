<!-- Everything comes from Maven Central, whichever repositories a dependency's POM names. -->
<settings>
  <mirrors>
    <mirror>
      <id>only-central</id>
      <mirrorOf>*</mirrorOf>
      <url>https://repo.maven.apache.org/maven2</url>
    </mirror>
  </mirrors>
</settings>
