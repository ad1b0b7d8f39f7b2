<!-- Debezium and Apicurio name repositories of their own. This keeps Maven to Central, or to the user's mirror of it. -->
<settings>
  <mirrors>
    <mirror>
      <id>nowhere</id>
      <mirrorOf>*,!central</mirrorOf>
      <url>file:///nonexistent</url>
    </mirror>
  </mirrors>
</settings>
