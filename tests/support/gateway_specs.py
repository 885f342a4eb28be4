"""Valid and invalid CORS origins, on which the pydantic models and the API server must agree."""

ORIGINS = (
    "*",
    "https://app.example.com",
    "http://localhost:3000",
    "https://app.example.com:8443",
    "http://[::1]:8080",
    "tauri://localhost",
)
NOT_ORIGINS = (
    "",
    "null",
    "app.example.com",
    "https://app.example.com/",
    "https://app.example.com/chat",
    "https://App.example.com",
    "https://*.example.com",
    "https://app.example.com:443",
    "http://localhost:80",
    "https://user@example.com",
    "https://a.example.com, https://b.example.com",
)
