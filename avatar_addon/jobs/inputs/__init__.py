"""What a job needs before its steps, other than an avatar from a file: motions, speech, characters and scans."""
