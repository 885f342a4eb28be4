"""Valid and invalid `scaling.schedules`, on which pydantic and the API server must agree."""


def window(cron="0 8 * * MON-FRI", zone="Europe/Berlin", minutes=600, replicas=3):
    return {"cron": cron, "timeZone": zone, "durationMinutes": minutes, "minReplicas": replicas}


ACCEPTED = [
    *map(window, ["30 07 * * mon-fri", " 0  8 * * 1-5\r\n", "@daily", "*/15 8-17,20 * * *"]),
    *map(window, ["0 0 L JAN-MAR *", "0 9 * * FRI#2", "0 9 * * 5L", "0 0 29 2 *", "0 8 * * 1-7"]),
    *(window(zone=zone) for zone in ["UTC", "America/Argentina/Salta", "Etc/GMT+5"]),
]
_CRONS = ["", "daily", "0 8 * *", "0 0 8 * * *", "61 * * * *", "0 24 * * *", "TZ=UTC 0 8 * * *"]
_ZONES = ["", "Europe/Berlim", "europe/berlin", "Europe", "Local", "+01:00", "CEST", "A/../UTC"]
REFUSED = [
    *(({"schedules": [window(cron)]}, "such as '0 8 * * MON-FRI'") for cron in _CRONS),
    *(({"schedules": [window(zone=zone)]}, "such as Europe/Berlin") for zone in _ZONES),
    ({"maxReplicas": 2, "schedules": [window()]}, "at least every schedule's minReplicas"),
]
