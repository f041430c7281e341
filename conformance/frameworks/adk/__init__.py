"""The suites of Google's Agent Development Kit."""

from statecert.frameworks.interfaces import Framework, StoreInterface

_FRAMEWORK = Framework(distribution="google-adk", oldest="2.5", module="google.adk")

SESSION = StoreInterface(
    suite="adk-session",
    framework=_FRAMEWORK,
    name="BaseSessionService",
    methods=("create_session", "append_event"),
    calls_module=f"{__name__}.session_calls",
    workload=(f"{__name__}.turns:chat_in_a_session", f"{__name__}.turns:sqlite_sessions"),
    references=(
        f"{__name__}.reference:ReferenceSessions",
        "google.adk.sessions:InMemorySessionService",
        f"{__name__}.turns:sqlite_sessions",
    ),
    sketches=f"{__name__}.sketches:on_sessions",
)
ARTIFACT = StoreInterface(
    suite="adk-artifact",
    framework=_FRAMEWORK,
    name="BaseArtifactService",
    methods=("save_artifact", "load_artifact"),
    calls_module=f"{__name__}.artifact_calls",
    workload=(f"{__name__}.turns:chat_with_a_file", f"{__name__}.turns:file_artifacts"),
    references=(f"{__name__}.reference:ReferenceArtifacts", "google.adk.artifacts:InMemoryArtifactService"),
    sketches=f"{__name__}.sketches:on_artifacts",
)
